import type { Check } from '@tenure/controller';
import { Namespaces, Tenants, type RawTenant } from '@tenure/events';
import { fact, kubectl, next, objectId, refTo, uniqueBy, withEvidence, type Finding } from '@tenure/findings';
import type { KubeObject } from '@tenure/kube';
import { command, counted, someOf } from '@tenure/text';
import { blockedNamespaces } from '../admission/blocked-namespaces';
import { Catalogue } from '../catalogue/catalogue';
import { findingsOf, forecastDeletion, type ForecastOptions } from '../forecast';
import type { RawNamespace } from '../read/contents';
import { groupBy } from '../read/group-by';
import { isOneOf, refOf, type Item } from '../read/item';
import { finding, type DeletionConfig } from '../settings';
import { collectedWith, finalizerRisks, MOST_NAMED, namesOf, webhookRisks } from './cascade';
import { SearchEvidence } from './search-evidence';

/** A forecast lists every kind in its namespace. */
const MOST_FORECASTS = 20;

/** An object has one finding of a reason, so what several namespaces say of it is joined under the worst. */
const joined = (findings: Finding[]): Finding[] =>
  [...groupBy(findings, ({ object }) => [objectId(object)]).values()].flatMap((own) => {
    const [worst, ...rest] = own.toSorted((a, b) => Number(a.severity === 'info') - Number(b.severity === 'info'));
    if (!worst) return [];
    const said = new Set(worst.evidence?.map(({ text }) => text));
    const more = rest.flatMap(({ evidence = [] }) => evidence).filter(({ text }) => !said.has(text));
    const namespaces = own.flatMap((each) => each.namespaces ?? []);
    return withEvidence({ ...worst, namespaces }, ...uniqueBy(more, ({ text }) => text));
  });

/** Capsule deletes every namespace that the Tenant's status names, and checks neither its owner nor its UID. */
const strayRisk = (tenant: string, name: string): Finding =>
  finding('DeletionRisk', refTo(Namespaces, { name }), {
    title: `Deleting Tenant ${tenant} deletes namespace ${name}, which is not its own`,
    evidence: [
      fact(
        'why',
        "The Tenant's status lists the namespace, and Capsule deletes every namespace in that list, whoever owns it.",
      ),
    ],
    steps: [
      next.reads(
        'Do not delete the Tenant until its status is corrected. See how to correct it.',
        command('tenure', 'doctor', '--tenant', tenant),
      ),
    ],
  });

/** Says what deleting a live Tenant would do: its namespaces go all at once, each with the risks of its own forecast. */
export const tenantForecast =
  (config: DeletionConfig & { temporal: Pick<ForecastOptions, 'addresses'> }, object: KubeObject): Check =>
  async (context) => {
    const evidence = new SearchEvidence(context);
    const target: Item = { type: Tenants, object };
    const { metadata, spec, status } = object as RawTenant & { spec?: { preventDeletion?: boolean } };
    const tenant = metadata.name;
    const owned = await collectedWith(evidence, [target]);
    const listed = (status?.spaces ?? []).filter(({ name }) => context.get(Namespaces, { name }).state !== 'absent');
    const members = context
      .list(Namespaces)
      .filter((each) => each.tenantOwners.some(({ uid }) => uid === metadata.uid));
    const memberNames = new Set(members.map(({ name }) => name));
    const strays = context.gap(Namespaces) ? [] : listed.filter(({ name }) => !memberNames.has(name));
    const collected = owned.filter((item) => isOneOf(item, Namespaces.plural)).map((item) => item.object.metadata);
    const going = [...new Set([...members, ...listed, ...collected].map(({ name }) => name))].sort();
    const outside = owned.filter(
      (item) => !isOneOf(item, Namespaces.plural) && !going.includes(item.object.metadata.namespace ?? ''),
    );

    const inside: Finding[] = [];
    for (const name of going.slice(0, MOST_FORECASTS)) {
      const lookup = await evidence.get<RawNamespace>(Namespaces, { name });
      const live = lookup.state === 'found' && lookup.value;
      if (!live) continue;
      if (live.metadata.deletionTimestamp) {
        const why = `it is Terminating, and the Tenant's deletion would wait for it; run "tenure explain ${name}"`;
        evidence.unchecked.push({ what: `namespace ${name}`, why });
        continue;
      }
      const forecast = await forecastDeletion(evidence, live, config, { going, addresses: config.temporal.addresses });
      evidence.unchecked.push(...forecast.unchecked);
      inside.push(...findingsOf(forecast, name).filter((each) => objectId(each.object) !== objectId(refOf(target))));
    }
    if (going.length > MOST_FORECASTS)
      evidence.unchecked.push({
        what: `namespace ${someOf(going.slice(MOST_FORECASTS))}`,
        why: `only the first ${MOST_FORECASTS} namespaces are looked into; run "tenure explain" on each of the others`,
      });

    const doubted = inside.map((each) => each.object);
    const { findings: broken = [], unchecked: uncalled = [] } = await blockedNamespaces(
      config,
      doubted,
      going,
    )(context);
    const isBroken = (risk: Finding): boolean => broken.some((each) => objectId(each.object) === objectId(risk.object));

    const finalizers = await finalizerRisks(evidence, new Catalogue(config.finalizers), [target, ...outside]);
    const isProtected = spec?.preventDeletion === true;
    const own = going.filter((name) => !strays.some((each) => each.name === name));
    const summary = finding('DeletionRisk', refOf(target), {
      severity: (going.length > 0 && !isProtected) || finalizers.hangs ? 'warning' : 'info',
      title: `Deleting Tenant ${tenant} deletes ${counted(going.length, 'namespace')}${finalizers.hangs ? ', and would hang' : ''}`,
      evidence: [
        going.length > 0 &&
          fact(
            'destroys',
            `These are deleted at once and in no safe order, with all that is in them: ${someOf(going, 2 * MOST_NAMED)}.`,
          ),
        outside.length > 0 && fact('destroys', `The garbage collector also deletes ${namesOf(outside)}.`),
        isProtected &&
          fact(
            'protected',
            'The Tenant has spec.preventDeletion, so Capsule refuses the deletion while its webhook runs.',
          ),
        ...finalizers.evidence,
      ],
      steps: [
        own.length > 0
          ? next.reads(
              'If the Tenant is to go, tear its namespaces down first, and delete it last. See the plan for that.',
              command('tenure', 'teardown', ...own, '--dry-run'),
            )
          : next.reads('Look at the Tenant before you delete it.', kubectl('describe', Tenants, metadata)),
        ...finalizers.steps,
      ],
    });
    const isEmpty = going.length + outside.length + finalizers.evidence.length === 0 && !isProtected;
    const findings = [
      ...(isEmpty ? [] : [summary]),
      ...strays.map(({ name }) => strayRisk(tenant, name)),
      ...(await webhookRisks(evidence, target, outside)),
      ...broken,
      ...inside.filter((risk) => !isBroken(risk)),
    ];
    return { findings: joined(findings), unchecked: [...evidence.unchecked, ...uncalled] };
  };
