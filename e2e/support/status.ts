import { parseBusAddress } from '@tenure/bus';
import { registry } from '@tenure/cli/registry';
import { readStatus, visitInstallation } from '@tenure/service/installation';
import { eventually } from './waiting';

/** What `tenure status -o json` prints, by the same code, without the half second that a process takes to start. */
export async function readInstallation(nats: string, prefix: string) {
  const address = parseBusAddress(nats, {});
  // The client's deadlines are short, and a test's process can be busy for longer.
  const status = await eventually(() => visitInstallation(address, prefix, (session) => readStatus(session, registry)));
  return JSON.parse(JSON.stringify(status));
}
