import type { Context, Repair, Verdict } from '@tenure/controller';
import { optedIn } from '@tenure/deletion';
import { classify } from '@tenure/errors';
import {
  Applications,
  ClusterSecrets,
  REFRESH_ANNOTATION,
  REFRESHED_ANNOTATION,
  type Application,
  type ClusterSecret,
} from '@tenure/events';
import { fact, kubectl, next, refTo, remedyFor } from '@tenure/findings';
import { keyOf, type OptionalRights } from '@tenure/kube';
import { finding } from '../manifest';
import { deploysThrough, failsOn, listApplications } from './applications';
import { lastEditAt, suspendedNames, type ListFacts } from './list-edit';

/** When to check the Applications, counted from an edit. A sync that began before the edit can fail well after it. */
const CHECKS_MS = [0, 5000, 20_000, 60_000];
/** This long after an edit, Argo CD has compared every Application again by itself. */
const GIVE_UP_MS = 5 * 60_000;
const RETRY_MS = 20_000;

/** What the inspections of one reconcile share. */
export interface RefreshState {
  /** The Applications in the Secret's namespace, once they have been listed. */
  applications?: Application[];
}

/**
 * The annotation value that records a refresh, or nothing if none is due. An Application is refreshed at most twice for
 * each edit. The second is needed if Argo CD handles the first before the edit, so that the error still names a removed
 * namespace, or the Application is still deleting.
 */
export function refreshMark(
  app: Application,
  secret: ClusterSecret,
  removed: string[],
  check: number,
): string | undefined {
  const { editedAt = '' } = secret;
  // A rebuild of the cache can hide from Argo CD that the last resource has gone, and that leaves no error.
  const stillDeleting = app.deletedAt !== undefined && check > 0;
  if (!deploysThrough(app, secret) || app.refreshRequested || (app.errors.length === 0 && !stillDeleting))
    return undefined;
  if (!app.refreshedFor?.startsWith(editedAt)) return editedAt;
  const stale = stillDeleting || failsOn(app, removed);
  return check > 0 && stale && app.refreshedFor === editedAt ? `${editedAt} again` : undefined;
}

function refreshRepair(app: Application, secret: ClusterSecret, mark: string, removed: string[]): Repair {
  return {
    finding: finding('ApplicationRefreshDue', refTo(Applications, app), {
      title: `Application ${keyOf(app)} needs a refresh after a repair of its namespace list`,
      evidence: [
        fact(
          'why',
          app.deletedAt
            ? `The Application is still deleting after Tenure edited the namespace list of Secret ${secret.name}. Argo CD may not try again for minutes.`
            : `The Application shows an error, which may date from before Tenure edited the namespace list of Secret ${secret.name}.`,
        ),
      ],
      // Without --overwrite, the command cannot replace a hard refresh that someone has asked for since.
      steps: [
        next.repairs(
          'Refresh the Application.',
          kubectl('annotate', Applications, app, `${REFRESH_ANNOTATION}=normal`),
        ),
      ],
    }),
    id: 'application refreshed',
    done: 'application refreshed',
    summary: 'ask Argo CD to refresh it',
    namespaces: removed.filter((name) => app.errors.some((each) => each.includes(`"${name}"`))),
    evidence: { secret: secret.name, editedAt: secret.editedAt },
    change: {
      verb: 'patch',
      kind: Applications,
      object: app,
      patch: { metadata: { annotations: { [REFRESH_ANNOTATION]: 'normal', [REFRESHED_ANNOTATION]: mark } } },
    },
  };
}

/** Refreshes the failing and deleting Applications of one Secret after an edit. Argo CD would take minutes to look again. */
export class ApplicationRefresh {
  /** The edit time and number of the last check that found nothing to refresh. That check is not repeated. */
  private finished: string | undefined;

  constructor(private readonly rights: OptionalRights) {}

  /** Never throws, so it cannot get in the way of the list's own findings and repairs. */
  async inspect(facts: ListFacts, context: Context, state: RefreshState): Promise<Verdict> {
    const { secret, now } = facts;
    const elapsed = Math.max(0, now - lastEditAt(secret, now));
    if (!context.acting || !optedIn(secret) || secret.ignored || elapsed > GIVE_UP_MS) return {};
    const check = CHECKS_MS.findLastIndex((ms) => ms <= elapsed);
    const nextCheck = CHECKS_MS[check + 1];
    const requeueAfterMs = nextCheck && nextCheck - elapsed;
    const thisCheck = `${secret.editedAt ?? ''} ${check}`;
    if (this.finished === thisCheck) return { requeueAfterMs };
    try {
      const removed = suspendedNames(facts);
      const repairs = (await this.applications(secret, context, state)).flatMap((app) => {
        const mark = refreshMark(app, secret, removed, check);
        return mark === undefined ? [] : [refreshRepair(app, secret, mark, removed)];
      });
      if (repairs.length === 0) this.finished = thisCheck;
      else await this.rights.require(context.api, 'patch', Applications, { namespace: secret.namespace });
      return { repairs, requeueAfterMs: requeueAfterMs ?? (repairs.length > 0 ? RETRY_MS : undefined) };
    } catch (thrown) {
      const error = classify(thrown);
      const blocked = finding('ApplicationRefreshBlocked', refTo(ClusterSecrets, secret), {
        title: `Tenure repaired Argo CD's Secret ${keyOf(secret)}, but could not refresh its Applications`,
        evidence: [
          fact('why', `The refresh failed: ${error.message}.`),
          fact('effect', 'The Applications recover at their next comparison, within minutes.'),
        ],
        steps: [next.repairs(`A refresh needs the rights to list and patch Applications. ${remedyFor(error)}`)],
      });
      return { findings: [blocked], requeueAfterMs: Math.min(requeueAfterMs ?? RETRY_MS, RETRY_MS) };
    }
  }

  /** Lists the Applications once in a reconcile, and overlays them with what that reconcile has written. */
  private async applications(secret: ClusterSecret, context: Context, state: RefreshState): Promise<Application[]> {
    state.applications ??= await listApplications(context, this.rights, secret);
    return state.applications.flatMap((app) => context.latest(Applications, app) ?? []);
  }
}
