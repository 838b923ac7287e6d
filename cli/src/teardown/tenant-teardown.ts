import { backoffMs, pause } from '@tenure/async';
import {
  describeItem,
  describeRisk,
  forecastTenant,
  listNamespaces,
  membershipOf,
  type Allowances,
  type Evidence,
  type Membership,
  type RawNamespace,
  type Risk,
  type TenantForecast,
} from '@tenure/deletion';
import { classify, isBug, known, lookUp, UsageError } from '@tenure/errors';
import { belongsTo, Namespaces, Tenants, type RawTenant } from '@tenure/events';
import { fact, next, safestFirst, type LabelledFact, type NextStep } from '@tenure/findings';
import { command, someOf } from '@tenure/text';
import type { Connection } from '../connect';
import { waitUntilGone } from '../wait';
import { deleteTenant, tryDeletingTenant } from './deleter';
import type { NamespaceTeardown } from './namespace-teardown';
import type { Target } from './namespace-watch';
import { EXIT_CODES, Stop, type Outcome } from './outcome';

/** Capsule rewrites a Tenant's status as its namespaces go, and each write makes the guarded deletion fail. */
const TRIES = 6;
const MOST_SAID = 5;

const namesOf = (teardowns: { name: string }[]): string => someOf(teardowns.map(({ name }) => name));

/** The deletion of a Tenant, after all of its namespaces. A failure sets `outcome`, and later calls do nothing. */
export class TenantTeardown {
  outcome: Outcome | undefined;
  message = '';
  reasons: LabelledFact[] = [];
  remedies: NextStep[] = [];
  /** The plan that was shown. */
  plan: TenantForecast | undefined;

  private constructor(
    readonly name: string,
    private readonly connection: Connection,
    private readonly allowances: Allowances,
    private readonly first: RawTenant | undefined,
    readonly membership: Membership,
  ) {
    if (!first) this.end('Gone', '');
  }

  /** Reads the Tenant and all namespaces. Throws if it cannot. */
  static async open(name: string, connection: Connection, allowances: Allowances): Promise<TenantTeardown> {
    const { api } = connection;
    if (!(await api.serves(Tenants)))
      throw new UsageError("this cluster has no Tenants: Capsule's CRD is not installed");
    const tenant = known(await lookUp(api.get<RawTenant>(Tenants, { name })));
    const membership = tenant
      ? membershipOf(tenant, await listNamespaces(api), api.now())
      : { members: [], spared: [], refusals: [] };
    return new TenantTeardown(name, connection, allowances, tenant, membership);
  }

  get targets(): Target[] {
    const objection = (live: RawNamespace): Promise<string | undefined> => this.objectionTo(live);
    return this.membership.members.map(({ metadata: { name, uid } }) => ({ name, uid, objection }));
  }

  prepare(evidence: Evidence): Promise<void> {
    return this.attempt(async (tenant) => {
      this.plan = await this.forecast(evidence, tenant);
      this.judge(this.membership, this.plan);
      await tryDeletingTenant(this.connection.client, tenant);
    });
  }

  /** Judges the Tenant again, after a question that may have been open for long. */
  recheck(): Promise<void> {
    return this.attempt(() => this.lookAgain());
  }

  /** A Tenant goes whole or not at all. So if it or any of its namespaces is refused, all of them are. */
  settle(all: NamespaceTeardown[]): void {
    const refused = all.filter(({ outcome }) => outcome && EXIT_CODES[outcome] !== 0);
    if (refused.length > 0 && !this.outcome) {
      const advice = "See the Tenant's namespaces. To delete only some of them, tear those down by name.";
      this.remedies = [next.reads(advice, command('kubectl', 'describe', 'tenant', this.name))];
      this.end('Refused', `These namespaces cannot be torn down, so nothing was deleted: ${namesOf(refused)}.`);
    }
    if (this.outcome && this.outcome !== 'Gone')
      for (const each of all) each.end('Refused', `Tenant ${this.name} cannot be torn down as a whole.`);
  }

  run(all: NamespaceTeardown[], deadline: number): Promise<void> {
    return this.attempt(async (first) => {
      const staying = all.filter(({ outcome }) => outcome !== 'Gone');
      if (staying.length > 0) throw new Stop('Refused', `These namespaces have not gone: ${namesOf(staying)}.`);
      const owned = await this.deleteIfEmpty();
      for (const item of [{ type: Tenants, object: first }, ...owned]) {
        const { name, uid } = item.object.metadata;
        const read = () => lookUp(this.connection.api.get(item.type, { name }, { metadataOnly: true }));
        const end = await waitUntilGone(read, uid, deadline);
        if (end.state === 'unknown')
          throw new Stop('Unknown', `Whether ${describeItem(item)} has gone is unknown: ${end.error.message}`);
        const explain = command('tenure', 'explain', `${item.type.kind.toLowerCase()}/${name}`);
        if (end.state === 'present')
          throw new Stop('Stuck', `${describeItem(item)} did not go in time.`, {
            remedies: [next.reads('See what holds it.', explain)],
          });
      }
      this.end('Gone', '');
    });
  }

  end(outcome: Outcome, message: string): void {
    if (!this.outcome) [this.outcome, this.message] = [outcome, message];
  }

  /** Resolves to the objects that go with the Tenant. */
  private async deleteIfEmpty(): Promise<TenantForecast['owned']> {
    for (let attempt = 1; ; attempt++) {
      const now = await this.lookAgain();
      if (!now) return this.plan?.owned ?? [];
      const { tenant, membership, plan } = now;
      const joined = namesOf(membership.members.map(({ metadata }) => metadata));
      if (joined)
        throw new Stop('Refused', `It has gained namespaces that were not in the plan: ${joined}.`, {
          remedies: [next.destroys('To delete those too, run the command again.')],
        });
      try {
        await deleteTenant(this.connection.client, tenant, plan.owned.length + plan.unchecked.length === 0);
        return plan.owned;
      } catch (thrown) {
        const error = classify(thrown);
        if (error.errorClass !== 'Conflict' || attempt === TRIES) throw error;
        await pause(backoffMs(attempt, error));
      }
    }
  }

  /** Stops unless the Tenant may still be deleted. Gives nothing if it has gone. */
  private async lookAgain(): Promise<{ tenant: RawTenant; membership: Membership; plan: TenantForecast } | undefined> {
    const { api } = this.connection;
    const tenant = await this.read();
    if (!tenant) return undefined;
    const plan = await this.forecast(await this.connection.evidence(undefined), tenant);
    // The namespaces are listed last, to leave the least time in which one can join unseen.
    const membership = membershipOf(tenant, await listNamespaces(api), api.now());
    const members = new Set(membership.members.map(({ metadata }) => metadata.name));
    const isMember = ({ object }: Risk): boolean => object.kind === Namespaces.kind && members.has(object.name);
    this.judge(membership, { ...plan, breaks: plan.breaks.filter((each) => !isMember(each)) });
    return { tenant, membership, plan };
  }

  private forecast(evidence: Evidence, tenant: RawTenant): Promise<TenantForecast> {
    return forecastTenant(evidence, tenant, this.membership.members, this.connection.config.namespace);
  }

  private async read(): Promise<RawTenant | undefined> {
    const live = known(await lookUp(this.connection.api.get<RawTenant>(Tenants, { name: this.name })));
    if (live && live.metadata.uid !== this.first?.metadata.uid)
      throw new Stop(
        'Refused',
        `Tenant ${this.name} was deleted and made again meanwhile. The new one was not touched.`,
      );
    return live;
  }

  private judge(membership: Membership, { breaks, unchecked, ...plan }: TenantForecast): void {
    const refusals = [...membership.refusals, ...plan.refusals];
    const broken = this.allowances.allowBreakage ? [] : breaks;
    const said = (label: string, risks: Risk[]): LabelledFact[] =>
      risks.slice(0, MOST_SAID).map((risk) => fact(label, describeRisk(risk)));
    const reasons = [...said('why', refusals), ...said('would break', broken)];
    if (this.allowances.strict && unchecked.length > 0)
      reasons.push(fact('unchecked', 'Not everything could be checked, and --strict was given.'));
    if (reasons.length === 0) return;
    const override = broken.length > 0 && next.destroys('To accept that breakage, add --allow-breakage.');
    const remedies = safestFirst([...(refusals[0]?.steps ?? []), ...(broken[0]?.steps ?? []), override]);
    throw new Stop('Refused', '', { reasons, remedies });
  }

  /** A namespace may be moved to another Tenant, and the Tenant may be protected, while the teardown runs. */
  private async objectionTo(live: RawNamespace): Promise<string | undefined> {
    if (!this.first || !belongsTo(Namespaces.project(live), this.first.metadata))
      return `It no longer belongs to Tenant ${this.name}.`;
    const tenant = await this.read();
    const isProtected = tenant && membershipOf(tenant, [], this.connection.api.now()).refusals.length > 0;
    return isProtected ? `Tenant ${this.name} has been protected from deletion meanwhile.` : undefined;
  }

  private async attempt(work: (tenant: RawTenant) => Promise<unknown>): Promise<void> {
    if (this.outcome || !this.first) return;
    try {
      await work(this.first);
    } catch (thrown) {
      if (isBug(thrown)) throw thrown;
      if (thrown instanceof Stop) {
        ({ reasons: this.reasons = [], remedies: this.remedies = [] } = thrown.details);
        return this.end(thrown.outcome, thrown.message);
      }
      const error = classify(thrown);
      const refused = error.errorClass !== 'Transient' || error.is('WebhookUnavailable');
      this.end(refused ? 'Refused' : 'Failed', `Tenure ${error.message.replace(/^(?!cannot )/, 'failed: ')}.`);
    }
  }
}
