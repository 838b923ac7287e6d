import type { Context, Repair, Verdict } from '@tenure/controller';
import { classify } from '@tenure/errors';
import {
  Applications,
  ClusterSecrets,
  REFRESH_ANNOTATION,
  REFRESHED_ANNOTATION,
  type Application,
  type ClusterSecret,
} from '@tenure/events';
import { kubectl, refTo, remedyFor } from '@tenure/findings';
import type { OptionalRights } from '@tenure/kube';
import { finding } from '../manifest';
import { lastEditAt, optedIn, suspendedNames, type Situation } from './list-edit';

/** When to look, after an edit. A sync that began before the edit can fail well after it. */
const LOOKS_MS = [0, 5000, 20_000, 60_000];
/** By now Argo CD has compared every Application again by itself. */
const LAST_CHANCE_MS = 5 * 60_000;
const RETRY_MS = 20_000;

/**
 * The mark to leave on an Application, if it is to be refreshed. The marks allow two refreshes for each edit: the first
 * can overtake the edit on its way into Argo CD, and then the error still names a namespace that was removed.
 */
export function refreshMark(
  app: Application,
  secret: ClusterSecret,
  removed: string[],
  look: number,
): string | undefined {
  const { editedAt = '', server, clusterName } = secret;
  const deploysThere = app.server === undefined ? app.clusterName === clusterName : app.server === server;
  if (!deploysThere || app.errors.length === 0 || app.refreshRequested || app.deletedAt) return undefined;
  if (!app.refreshedFor?.startsWith(editedAt)) return editedAt;
  const stale = app.errors.some((error) => removed.some((name) => error.includes(`namespace "${name}"`)));
  return look > 0 && stale && app.refreshedFor === editedAt ? `${editedAt} again` : undefined;
}

function refreshRepair(app: Application, secret: ClusterSecret, mark: string): Repair {
  return {
    finding: finding('ApplicationRefreshDue', refTo(Applications, app), {
      message: `It shows an error, which may date from before Tenure edited the namespace list of Secret ${secret.name}.`,
      // Without --overwrite, the command cannot replace a hard refresh that someone has asked for since.
      remedy: `Refresh it: ${kubectl('annotate', Applications, app, `${REFRESH_ANNOTATION}=normal`)}`,
    }),
    id: 'application refreshed',
    done: 'application refreshed',
    evidence: { secret: secret.name, editedAt: secret.editedAt },
    change: {
      verb: 'patch',
      kind: Applications,
      object: app,
      patch: { metadata: { annotations: { [REFRESH_ANNOTATION]: 'normal', [REFRESHED_ANNOTATION]: mark } } },
    },
  };
}

/** After an edit of one Secret, spares its failing Applications the minutes until Argo CD would compare them again. */
export class ApplicationRefresh {
  /** The last look that left nothing to do. */
  private finished: string | undefined;
  private readonly listed = new WeakMap<Context, Application[]>();

  constructor(private readonly rights: OptionalRights) {}

  /** Never throws, so it cannot get in the way of the list's own findings and repairs. */
  async inspect(situation: Situation, context: Context): Promise<Verdict> {
    const { secret, now } = situation;
    const elapsed = Math.max(0, now - lastEditAt(secret, now));
    if (!context.acting || !optedIn(secret) || secret.ignored || elapsed > LAST_CHANCE_MS) return {};
    const look = LOOKS_MS.findLastIndex((ms) => ms <= elapsed);
    const next = LOOKS_MS[look + 1];
    const requeueAfterMs = next && next - elapsed;
    const thisLook = `${secret.editedAt ?? ''} ${look}`;
    if (this.finished === thisLook) return { requeueAfterMs };
    try {
      const removed = suspendedNames(situation);
      const repairs = (await this.applications(secret, context)).flatMap((app) => {
        const mark = refreshMark(app, secret, removed, look);
        return mark === undefined ? [] : [refreshRepair(app, secret, mark)];
      });
      if (repairs.length === 0) this.finished = thisLook;
      else await this.rights.require(context.api, 'patch', Applications, { namespace: secret.namespace });
      return { repairs, requeueAfterMs: requeueAfterMs ?? (repairs.length > 0 ? RETRY_MS : undefined) };
    } catch (thrown) {
      const error = classify(thrown);
      const blocked = finding('ApplicationRefreshBlocked', refTo(ClusterSecrets, secret), {
        message: `Its list was edited, but its Applications were not refreshed: ${error.message}. They recover at their next comparison, within minutes.`,
        remedy: `A refresh takes the rights to list and patch Applications. ${remedyFor(error)}`,
      });
      return { findings: [blocked], requeueAfterMs: Math.min(requeueAfterMs ?? RETRY_MS, RETRY_MS) };
    }
  }

  /** Listed once for each run, and then overlaid with what the run has written. */
  private async applications({ namespace }: ClusterSecret, context: Context): Promise<Application[]> {
    let apps = this.listed.get(context);
    if (!apps) {
      if (!(await context.api.serves(Applications))) return [];
      await this.rights.require(context.api, 'list', Applications, { namespace });
      const raws = await context.api.list(Applications, { namespace, pageSize: Applications.pageSize });
      apps = raws.map((raw) => Applications.project(raw));
      this.listed.set(context, apps);
    }
    return apps.flatMap((app) => context.latest(Applications, app) ?? []);
  }
}
