import type { CacheReader } from '@tenure/bus';
import type { Config } from '@tenure/config';
import { classify, TenureError, type ErrorReason } from '@tenure/errors';
import { Namespaces, type Namespace } from '@tenure/events';
import {
  concerns,
  describeRef,
  findingId,
  isSilenced,
  malformedFinding,
  mergeReports,
  refTo,
  withSeverity,
  type Finding,
  type Report,
} from '@tenure/findings';
import { discover, idOf, keyOf, KubeReader, type KubeClient, type ObjectId } from '@tenure/kube';
import type { Registry } from '@tenure/manifest';
import type { Telemetry } from '@tenure/telemetry';
import pLimit from 'p-limit';
import { ReconcileContext, type Readers } from '../context';
import { newRequest } from '../queue';
import { reconcile, type Environment } from '../reconcile';
import { commandPolicy, type Focus } from '../read-policy';
import type { Context, Reconciler, Verdict } from '../reconciler';
import { Audit } from '../repair/audit';
import { Guards, memoryCounters } from '../repair/guards';
import { isIgnored, type Repair } from '../repair/repair';
import { Repairer } from '../repair/repairer';
import { reportOf } from '../result';
import { SharedLists } from '../shared-lists';
import { SharedReads } from '../shared-reads';
import { cachedTenantOf } from '../tenant-of';
import { Listing } from './listing';

/** With start-up, a server that never answers is reported within ten seconds. */
export const FIRST_ANSWER_MS = 7000;

/** Errors that only repeat what is already under `unchecked` or `findings`, or that mean there is nothing to check. */
const ALREADY_SAID = new Set<ErrorReason>(['ViewUnavailable', 'Malformed', 'KindMissing']);

export interface ServiceRules {
  reconcilers: Reconciler[];
  telemetry: Telemetry;
}

/** A rule about the cluster as a whole, which only a command runs. */
export type Check = (context: Context) => Promise<Verdict>;

export interface SurveyResult extends Report {
  /** The repairs that are still due. */
  due: Repair[];
  applied: Repair[];
  /** Why repairs were not made. Only the look that tried them can know. */
  setbacks: Finding[];
}

const NOTHING: SurveyResult = { findings: [], unchecked: [], due: [], applied: [], setbacks: [] };

/** One look at a cluster: the services' own inspections, with no bus and no installation. */
export class Survey {
  private readonly counters = memoryCounters();

  private constructor(
    private readonly client: KubeClient,
    private readonly registry: Registry,
    private readonly config: Config,
    private readonly listing: Listing,
    private readonly readers: Readers,
  ) {}

  /**
   * Begins a survey with an empty cache, which rules fill by `Context.load`. Throws only if the API server cannot be used
   * at all.
   */
  static async open(
    client: KubeClient,
    { registry, config }: { registry: Registry; config: Config },
    focus: Focus,
  ): Promise<Survey> {
    const { signal } = new AbortController();
    const api = new KubeReader(client);
    const lists = new SharedLists(api, true);
    const discovery = await lists.once('discovery', 0, () => discover(api, FIRST_ANSWER_MS));
    const listing = new Listing(registry.watchPlan(config), { api, lists, discovery, namespace: focus.namespace });
    return new Survey(client, registry, config, listing, {
      ...{ api, lists, signal, focus },
      cache: listing.cache,
      reads: new SharedReads(api),
      policy: commandPolicy(focus),
      load: (kind) => listing.load(kind),
    });
  }

  /** For a command that reads by itself. No answer ever expires, so looking again takes a new survey. */
  context(): Context {
    return new ReconcileContext(this.readers, { acting: false, since: 0 });
  }

  get cache(): CacheReader {
    return this.listing.cache;
  }

  /** Nothing is written without `approve`, and with it only the repairs to which it says yes. */
  async inspect(
    services: ServiceRules[],
    checks: Check[],
    approve?: (repair: Repair) => boolean,
  ): Promise<SurveyResult> {
    await this.listing.fill();
    const { cache, unchecked } = this.listing;
    const malformed = cache.kinds.flatMap((kind) => [...cache.malformed(kind).values()]);
    const slots = pLimit(this.config.limits.concurrency);
    const parts = await Promise.all([
      ...checks.map((check) => this.check(check)),
      ...services.flatMap(({ reconcilers, telemetry }) => {
        const mode = approve ? 'enforce' : 'observe';
        const environment = {
          readers: this.readers,
          repairer: this.repairer(telemetry),
          telemetry,
          mode,
          approve,
        } as const;
        return reconcilers.flatMap((reconciler) =>
          this.subjects(reconciler).map((id) => slots(() => reconcileOnce(reconciler, id, environment))),
        );
      }),
    ]);
    const all = mergeReports(
      [{ findings: malformed.map(malformedFinding), unchecked }, ...parts].map((part) => ({
        ...part,
        findings: part.findings.map((each) => withSeverity(each, this.config.severities)),
      })),
    );
    return {
      findings: this.registry
        .link(all.findings)
        .filter((each) => this.isShown(each))
        .map((each) => ({ ...each, tenant: cachedTenantOf(each, cache) })),
      unchecked: all.unchecked.sort((a, b) => (a.what < b.what ? -1 : 1)),
      due: parts.flatMap(({ due }) => due).filter((repair) => !isIgnored(repair) && this.isShown(repair.finding)),
      applied: parts.flatMap(({ applied }) => applied),
      setbacks: parts.flatMap(({ setbacks }) => setbacks.map((each) => withSeverity(each, this.config.severities))),
    };
  }

  private isShown(finding: Finding): boolean {
    const { namespace } = this.readers.focus;
    return !isSilenced(finding, this.config.silence) && (namespace === undefined || concerns(finding, namespace));
  }

  /** With a namespace in focus, another namespace's objects are inspected only if its events would lead to them. */
  private subjects(reconciler: Reconciler): ObjectId[] {
    const { kind, triggers } = reconciler;
    const { cache } = this;
    const { namespace: name } = this.readers.focus;
    const all = cache
      .list(kind)
      .filter((object) => !reconciler.isHealthy?.(object, cache))
      .map((object) => idOf(keyOf(object)));
    if (name === undefined) return all;
    const seen = cache.get(Namespaces, { name });
    const gone: Namespace = { name, uid: '', resourceVersion: '', createdAt: '', tenantOwners: [] };
    const triggered = new Set(
      triggers
        .filter(({ kind }) => kind === Namespaces)
        .flatMap((trigger) => trigger.objects(seen.state === 'found' ? seen.value : gone, cache).map(keyOf)),
    );
    return all.filter(
      (id) => triggered.has(keyOf(id)) || (kind === Namespaces ? id.name : (id.namespace ?? name)) === name,
    );
  }

  private check(check: Check): Promise<SurveyResult> {
    return check(this.context()).then(
      (verdict) => ({ ...NOTHING, ...reportOf(verdict) }),
      (error: unknown) => failed('the contents of namespaces', classify(error)),
    );
  }

  private repairer(telemetry: Telemetry): Repairer {
    const { api, signal } = this.readers;
    const guards = new Guards(this.counters, this.config.limits.externalDeletions, api);
    return new Repairer({ client: this.client, audit: new Audit('doctor', telemetry.log), guards, telemetry, signal });
  }
}

async function reconcileOnce(reconciler: Reconciler, id: ObjectId, environment: Environment): Promise<SurveyResult> {
  const { verdict, failures, applied } = await reconcile(reconciler, newRequest(keyOf(id), { since: 0 }), environment);
  if (verdict instanceof TenureError) return { ...failed(describeRef(refTo(reconciler.kind, id)), verdict), applied };
  // A command does not try again, so it reports even a passing error.
  const report = reportOf(verdict, failures, true);
  const tried = new Set(failures.map(({ repair }) => findingId(repair.finding)));
  const setbacks = failures.length > 0 ? report.findings.filter((each) => !tried.has(findingId(each))) : [];
  return { ...report, due: verdict.repairs ?? [], applied, setbacks };
}

function failed(what: string, { reason, message }: TenureError): SurveyResult {
  return ALREADY_SAID.has(reason) ? NOTHING : { ...NOTHING, unchecked: [{ what, why: message }] };
}
