import { readSettings } from '@tenure/config';
import { absent, classify, found, messageOf, unknown, UsageError } from '@tenure/errors';
import { keyOf } from '@tenure/kube';
import { printable } from '@tenure/text';
import { Connection } from '../connect';
import type { InstallationChoice } from '../options';
import { tell } from '../output/conversation';
import { registry, type Config } from '../registry';
import { findInstallation, type Installation } from './find';

const SHARED = ['silence', 'severities', 'finalizers'] as const;

/** Only these keys are checked, so the installation may be of a version with other settings. */
export const settingsOf = <Key extends keyof Config>(
  { id, files }: Installation,
  keys: readonly Key[],
): Pick<Config, Key> =>
  readSettings(registry.schema, files['tenure.yaml'] ?? '', `ConfigMap ${keyOf(id)}`, keys) as Config;

/**
 * Adds the installation's entries after the user's own, which therefore match first. A user who may not read them
 * goes on without. It throws if the cluster cannot be used at all, or if an installation that was named cannot be read.
 */
export async function withInstalledSettings(own: Connection, options: InstallationChoice): Promise<Connection> {
  const { client, config } = own;
  let installation: Installation | undefined;
  try {
    installation = await findInstallation(own.api, options.installation);
    if (!installation) return new Connection(client, config, absent);
    const theirs = settingsOf(installation, SHARED);
    const keys = SHARED.filter((key) => theirs[key].length > 0);
    if (keys.length === 0) return new Connection(client, config, found(installation));
    const merged = Object.fromEntries(keys.map((key) => [key, [...config[key], ...theirs[key]]]));
    return new Connection(client, { ...config, ...merged } as Config, found(installation), {
      installation: keyOf(installation.id),
      keys,
    });
  } catch (thrown) {
    if (options.installation !== undefined) throw thrown;
    const error = thrown instanceof UsageError ? undefined : classify(thrown);
    if (error?.is('Unreachable', 'Timeout', 'Unauthorized', 'Unexpected')) throw thrown;
    if (!error?.is('Forbidden')) tell(printable(`No installation's settings were applied: ${messageOf(thrown)}`));
    return new Connection(client, config, installation ? found(installation) : unknown(classify(thrown)));
  }
}
