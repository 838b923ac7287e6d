import type { Check } from '@tenure/controller';
import { inspectSweeps } from '@tenure/deletion';
import { messageOf, UsageError } from '@tenure/errors';
import type { Connection } from '../connect';
import { sweepsOf } from './settings';

/** For `doctor`: the namespaces that the sweeps would choose now, and how their last runs ended. */
export const dueSweeps =
  (connection: Connection): Check =>
  async (context) => {
    try {
      const configured = sweepsOf(connection);
      return configured ? await inspectSweeps(context, configured.sweeps, configured.place) : {};
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      return { unchecked: [{ what: 'the sweeps', why: messageOf(error) }] };
    }
  };
