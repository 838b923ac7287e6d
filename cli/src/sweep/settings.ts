import { sweepPlaceOf, type Sweep, type SweepPlace } from '@tenure/deletion';
import { UsageError } from '@tenure/errors';
import type { Connection } from '../connect';
import { settingsOf } from '../installation/settings';

/** The sweeps of the command's own settings, or else those of the installation. Nothing, if there are none. */
export function sweepsOf({ config, installation }: Connection): { sweeps: Sweep[]; place: SweepPlace } | undefined {
  const settings =
    config.sweeps.length === 0 && installation?.state === 'found'
      ? settingsOf(installation.value, ['sweeps', 'namespace', 'bus'])
      : config;
  if (settings.sweeps.length === 0) return undefined;
  const place = sweepPlaceOf(settings);
  if (!place)
    throw new UsageError('the setting "sweeps" needs the setting "namespace", where the pause and the records are');
  return { sweeps: settings.sweeps, place };
}
