import { Inject, Injectable } from '@nestjs/common';
import { CONFIG } from '@tenure/config';
import { on, type Context, type Reconciler, type Verdict } from '@tenure/controller';
import {
  Catalogue,
  contentsOf,
  Diagnosis,
  Evidence,
  graceEndOf,
  graceLeftMs,
  isPod,
  namespaceWebhooks,
  notStuck,
  RETRIES,
  terminating,
  terminatingMs,
  WEBHOOK_KINDS,
  wholeNamespace,
} from '@tenure/deletion';
import { known } from '@tenure/errors';
import { ApiServices, Definitions, Namespaces, Tenants, type Identity } from '@tenure/events';
import { detail, fact, next, refTo, uniqueBy } from '@tenure/findings';
import type { ObjectId } from '@tenure/kube';
import { command, someOf } from '@tenure/text';
import { LRUCache } from 'lru-cache';
import { finding, type Config } from './manifest';

const RECHECK_MS = { least: 4000, most: 60_000 };
const MOST_TIMED = 10_000;

/** Says why a namespace does not finish deleting. It never repairs. */
@Injectable()
export class StuckNamespaces implements Reconciler {
  readonly name = 'stuck';
  readonly kind = Namespaces;
  readonly triggers = [
    ...[ApiServices, Definitions, ...WEBHOOK_KINDS].map((kind) => on<Identity>(kind, (_, cache) => terminating(cache))),
    // The diagnosis only asks whether a Tenant is absent, so only its deletion triggers. A requeue notices one that is
    // made again.
    on(Tenants, ({ name }, cache) =>
      cache.get(Tenants, { name }).state === 'absent'
        ? terminating(cache).filter(({ tenantOwners }) => tenantOwners.some((owner) => owner.name === name))
        : [],
    ),
  ];
  /**
   * When this replica first saw that a namespace only waits for the controller's next try, by UID and version. The
   * cluster stores no such time. An eviction only delays the report that the try is overdue.
   */
  private readonly freedAt = new LRUCache<string, number>({ max: MOST_TIMED });

  private readonly catalogue: Catalogue;

  constructor(@Inject(CONFIG) private readonly config: Config) {
    this.catalogue = new Catalogue(config.finalizers);
  }

  isHealthy({ deletedAt }: Identity): boolean {
    return deletedAt === undefined;
  }

  async inspect(id: ObjectId, context: Context): Promise<Verdict> {
    const namespace = known(context.get(Namespaces, id));
    if (!namespace?.deletedAt) return {};
    const { stuckAfter } = this.config;
    const waits = !context.focus.explaining;
    const age = terminatingMs(namespace, context.now());
    if (waits && age < stuckAfter) return { requeueAfterMs: stuckAfter - age };

    // No event reports a change in a namespace's contents, so they are polled, less often the longer it has been stuck.
    const requeueAfterMs = Math.min(Math.max(age / 2, RECHECK_MS.least), RECHECK_MS.most);
    const evidence = new Evidence(context, requeueAfterMs / 2);
    const live = await wholeNamespace(evidence, stuckAfter, namespace.name);
    if (live?.metadata.uid !== namespace.uid || !live.metadata.deletionTimestamp) return { requeueAfterMs };

    const contents = await contentsOf(evidence, stuckAfter, namespace.name);
    const pods = contents.byNamespace.get(namespace.name)?.filter(({ type }) => isPod(type)) ?? [];
    const graceMs = pods.reduce((longest, pod) => Math.max(longest, graceLeftMs(pod, context.now())), 0);
    if (waits && graceMs > 0) return { requeueAfterMs: Math.min(graceMs, RECHECK_MS.most) };

    const version = `${namespace.uid} ${namespace.resourceVersion}`;
    const freedAt = this.freedAt.get(version) ?? performance.now();
    const retryOverdue = !context.policy.looksOnce && performance.now() - freedAt >= stuckAfter;
    const diagnosis = new Diagnosis(evidence, live, contents, this.catalogue, retryOverdue);
    const causes = await diagnosis.causes();
    if (diagnosis.awaitsRetry) this.freedAt.set(version, freedAt);
    else this.freedAt.delete(version);

    const freed = diagnosis.awaitsRetry && causes.length === 0;
    const graceEndsAt = graceEndOf(causes);
    const mayBeInGrace = diagnosis.mayBeInGrace && causes.length === 1;
    const ahead = namespaceWebhooks(context, live).flatMap(({ webhook, covers }) =>
      covers.includes('finalize') ? webhook.name : [],
    );
    const wait = command('tenure', 'explain', namespace.name, '--wait');
    const stuck = finding('NamespaceStuck', refTo(Namespaces, namespace), {
      severity: freed || graceEndsAt ? 'info' : mayBeInGrace ? 'warning' : undefined,
      title: `Namespace ${namespace.name} ${freed || graceEndsAt || mayBeInGrace ? 'is still Terminating' : 'will not finish deleting'}`,
      state: 'Terminating',
      began: namespace.deletedAt,
      evidence: [
        detail('since', `The namespace has been Terminating since ${namespace.deletedAt}.`),
        graceEndsAt && notStuck(graceEndsAt),
        mayBeInGrace &&
          fact(
            'doubt',
            'It is not known whether the namespace is stuck, because a Pod in it may still be within its grace period.',
          ),
        freed && fact('why', `Tenure found nothing that still holds the namespace. ${RETRIES}`),
        freed &&
          ahead.length > 0 &&
          fact(
            'webhooks',
            `That attempt must pass webhook ${someOf(ahead)}, and fails if the webhook is down or refuses.`,
          ),
        diagnosis.omitted > 0 && fact('more', `${diagnosis.omitted} more objects hold it than are named here.`),
      ],
      steps: causes[0]?.steps ?? [
        next.reads(
          'Wait for the namespace to go. If it does not, check kube-controller-manager and any webhook on namespaces/finalize.',
          wait,
        ),
      ],
      causes,
    });
    return { findings: [stuck], unchecked: uniqueBy(evidence.unchecked, ({ what }) => what), requeueAfterMs };
  }
}
