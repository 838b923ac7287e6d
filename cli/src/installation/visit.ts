import { parseBusAddress, type BusSession } from '@tenure/bus';
import { UsageError } from '@tenure/errors';
import { loadConfig, visitInstallation } from '@tenure/runtime';
import type { InstallationOptions } from '../options';

export function visit<T>(options: InstallationOptions, read: (session: BusSession) => Promise<T>): Promise<T> {
  const url = options.nats ?? process.env.NATS_URL;
  if (!url) throw new UsageError('say where the installation is: pass --nats URL, or set NATS_URL');
  const { bus } = loadConfig({ file: options.config, flags: { 'bus.prefix': options.prefix } });
  return visitInstallation({ ...parseBusAddress(url), domain: bus.domain }, bus.prefix, read);
}
