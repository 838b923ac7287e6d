import { parseBusAddress, type BusSession } from '@tenure/bus';
import { UsageError } from '@tenure/errors';
import { visitInstallation } from '@tenure/service';
import type { InstallationOptions } from '../options';
import { registry } from '../registry';

export function visit<T>(options: InstallationOptions, read: (session: BusSession) => Promise<T>): Promise<T> {
  const url = options.nats ?? process.env.NATS_URL;
  if (!url) throw new UsageError('say where the installation is: pass --nats URL, or set NATS_URL');
  const { bus } = registry.loadConfig({ file: options.config, flags: { 'bus.prefix': options.prefix } });
  return visitInstallation({ ...parseBusAddress(url), domain: bus.domain }, bus.prefix, read);
}
