import { classifyGrpc, isBug, type ErrorReason } from '@tenure/errors';
import { Obstacle } from '../obstacle';
import { describeFrontend, type Frontend } from './frontend-address';

const WORDS_LIMIT = 500;
const RESTORE = 'Bring the frontend back. Tenure keeps trying.';

/** grpc-js puts times and ports into its texts, so a failure to connect is told in fixed words. */
const OUTAGES: [pattern: RegExp, reason: ErrorReason, words: string, advice: string][] = [
  [
    /Name resolution failed/,
    'Unresolvable',
    'has a name that does not resolve from where Tenure runs',
    'Inside the cluster, restore that Service. Outside it, forward a port and give that in temporal.addresses.',
  ],
  [/ECONNREFUSED/, 'Unreachable', 'refuses connections', RESTORE],
  [
    /certificate|\b(SSL|TLS)\b/i,
    'HandshakeFailed',
    'does not complete the TLS handshake',
    'Check its certificate and the client certificate. Tenure keeps trying.',
  ],
];

/** The frontend gave no answer, so this holds for every object on its cluster. */
export class Outage extends Obstacle {}

export const OUTAGE_REASONS: string[] = ['Timeout', ...OUTAGES.map(([, reason]) => reason)];

/** A server that does not know deletion by id sees a request that names no namespace. */
export function refusedById(error: unknown): unknown {
  if (!(error instanceof Obstacle) || !error.is('InvalidArgument', 'ServerError')) return error;
  const advice = `Temporal servers before 1.23 cannot delete by id. On such a server, make the TemporalCluster Ready, so that the operator deletes the data. ${error.adviceText}`;
  return new Obstacle(error.errorClass, error.reason, error.message, advice, { code: error.code, cause: error });
}

/** `action` is what was asked, such as `delete Temporal namespace orders`. The result is never of class Gone. */
export function obstacleOf(frontend: Frontend, action: string, thrown: unknown): Obstacle {
  if (isBug(thrown)) throw thrown;
  const { errorClass, reason, message, code } = classifyGrpc(action, thrown);
  const sidecar = frontend.mesh
    ? `The frontend is in the ${frontend.mesh} mesh, which may refuse Tenure's pod unless the pod has a sidecar. `
    : '';
  const outage = (name: ErrorReason, words: string, advice = RESTORE): Outage =>
    new Outage('Transient', name, `${describeFrontend(frontend)} ${words}`, sidecar + advice, { code, cause: thrown });
  if (reason === 'Timeout') return outage(reason, 'does not answer in time');
  if (reason === 'Unreachable') {
    const [, name, words, advice] = OUTAGES.find(([pattern]) => pattern.test(message)) ?? [];
    return outage(name ?? reason, words ?? 'is unavailable', advice);
  }
  const words = `${describeFrontend(frontend)} says: ${message.slice(0, action.length + WORDS_LIMIT)}`;
  const details = { code, cause: thrown };
  if (errorClass === 'Denied')
    return new Obstacle(
      errorClass,
      reason,
      words,
      'Allow this request on the Temporal server. Tenure asks again every minute.',
      details,
    );
  if (errorClass === 'Terminal')
    return new Obstacle(
      errorClass,
      reason,
      words,
      'Tenure asks again only when it restarts or the object changes.',
      details,
    );
  return new Obstacle('Transient', reason, words, 'Check the server. Tenure keeps trying.', details);
}
