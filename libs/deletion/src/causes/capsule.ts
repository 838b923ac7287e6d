import { isDeepStrictEqual } from 'node:util';
import { CAPSULE_GROUP, Namespaces, Tenants, type Namespace } from '@tenure/events';
import { describeRef, fact, next, refTo, type NextStep } from '@tenure/findings';
import { resource, type KubeObject } from '@tenure/kube';
import { command, someOf } from '@tenure/text';
import type { Evidence } from '../read/evidence';
import { cause, type Explained } from './cause';
import { namespaceWebhooks } from './namespace-webhooks';
import { jsonPatch, kubectlWith } from './removals';
import { configurationRef, type Registered } from './webhooks';

export const CAPSULE_WEBHOOKS = {
  namespaces: 'namespaces.validating.projectcapsule.dev',
  managed: 'managed.validating.projectcapsule.dev',
};

/** Earlier versions do not check the namespace controller's writes, and later ones let a Terminating namespace pass. */
export const REFUSING_CAPSULE = 'Capsule 0.13.6 to 0.13.9';

const CONFIGURATIONS = resource(`${CAPSULE_GROUP}/v1beta2`, 'CapsuleConfiguration', 'capsuleconfigurations', 'cluster');

interface RawConfiguration extends KubeObject {
  spec?: { admission?: { validating?: { name?: string; webhooks?: { name: string; matchConditions?: object[] }[] } } };
}

/** How a namespace's tenant label and ownerReferences disagree, so that Capsule cannot tell its Tenant. */
function disagreement({ tenantLabel, tenantOwners: [owner, ...more] }: Namespace): string | undefined {
  if (!owner)
    return tenantLabel ? `is labelled for Tenant ${tenantLabel}, but has no Tenant ownerReference` : undefined;
  if (more.length > 0) return 'has several Tenant ownerReferences';
  return owner.name === tenantLabel ? undefined : `is owned by Tenant ${owner.name}, but not labelled for it`;
}

/**
 * Steps that take one namespace, by its UID, out of Capsule's webhook and then put it back. They go through the
 * CapsuleConfiguration, because Capsule undoes an edit of the webhook configuration itself.
 */
async function exemption(
  evidence: Evidence,
  { configuration, webhook }: Registered,
  namespace: Namespace,
): Promise<NextStep[]> {
  const listed = await evidence.tryList(CONFIGURATIONS, {});
  const settings = ('objects' in listed ? (listed.objects as RawConfiguration[]) : []).find(
    ({ spec }) => spec?.admission?.validating?.name === configuration.name,
  );
  const webhooks = settings?.spec?.admission?.validating?.webhooks ?? [];
  const index = webhooks.findIndex(({ name }) => name === webhook.name);
  if (!settings || index < 0)
    return [
      next.repairs(
        'A cluster administrator must exempt the namespace from that webhook, in the CapsuleConfiguration. This command prints the steps, if you may list CapsuleConfigurations.',
        command('tenure', 'explain', namespace.name),
      ),
    ];

  const path = `/spec/admission/validating/webhooks/${index}`;
  const own = {
    name: `tenure.dev/${namespace.uid}`,
    expression: `oldObject == null || oldObject.metadata.uid != "${namespace.uid}"`,
  };
  const now = webhooks[index]?.matchConditions;
  const others = (now ?? []).filter((each) => !isDeepStrictEqual(each, own));
  const change = (from: object[] | undefined, to: object[]): string =>
    jsonPatch(CONFIGURATIONS, settings.metadata, [
      { op: 'test', path: `${path}/name`, value: webhook.name },
      { op: 'test', path: `${path}/matchConditions`, value: from ?? null },
      { op: 'add', path: `${path}/matchConditions`, value: to },
    ]);
  return [
    next.repairs(
      `${namespace.deletedAt ? 'As' : 'Only if you want the namespace deleted: as'} a cluster administrator, exempt this one namespace from that webhook.`,
      change(now, [...others, own]),
    ),
    next.repairs(
      `${namespace.deletedAt ? 'Wait until the namespace' : 'Delete the namespace, and wait until it'} is gone.`,
      command('tenure', 'explain', namespace.name, '--wait'),
    ),
    next.repairs('Then remove the exemption.', change([...others, own], others)),
  ];
}

async function withoutTenant(
  evidence: Evidence,
  capsule: Registered,
  namespace: Namespace,
  tenant: string,
): Promise<NextStep[]> {
  const { context } = evidence;
  const live = context
    .list(Namespaces)
    .filter(({ deletedAt, tenantOwners }) => !deletedAt && tenantOwners.some(({ name }) => name === tenant))
    .map(({ name }) => name);
  // The garbage collector is already trying to delete these live namespaces, and only Capsule's refusal stops it.
  if (live.length > 0)
    return [
      next.repairs(
        `Do not make Tenant ${tenant} again: the garbage collector could then delete live namespace ${someOf(live)}.`,
      ),
      ...(await exemption(evidence, capsule, namespace)),
    ];
  const manifest = { apiVersion: Tenants.apiVersion, kind: Tenants.kind, metadata: { name: tenant }, spec: {} };
  return [
    next.repairs(
      "First fix any other cause in the Tenant's namespaces, because Capsule can refuse updates there once the Tenant has a new UID.",
    ),
    next.repairs(
      'Then, as a cluster administrator, create the Tenant again. Delete it only once its namespaces have gone.',
      kubectlWith(manifest, 'create'),
    ),
  ];
}

/**
 * A running Capsule refuses writes to a namespace whose Tenant it cannot find. The namespace's label and
 * ownerReferences show whether that applies.
 */
export async function capsuleRefusal(evidence: Evidence, raw: KubeObject): Promise<Explained | undefined> {
  const { context } = evidence;
  const capsule = namespaceWebhooks(context, raw).find(({ webhook }) => webhook.name === CAPSULE_WEBHOOKS.namespaces);
  if (!capsule) return undefined;
  const namespace = Namespaces.project(raw);
  const tenant = namespace.tenantOwners[0]?.name;
  const fault = disagreement(namespace);
  if (!fault && (!tenant || context.get(Tenants, { name: tenant }).state !== 'absent')) return undefined;

  const subject = `${describeRef(refTo(Namespaces, namespace))} ${fault ?? `is owned by Tenant ${tenant}, which is gone`}.`;
  const effect = namespace.deletedAt
    ? `For that reason, webhook ${capsule.webhook.name} of ${REFUSING_CAPSULE} refuses every write to it, the namespace controller's included. Later versions let those pass.`
    : `For that reason, webhook ${capsule.webhook.name} ${fault ? 'of Capsule' : `of ${REFUSING_CAPSULE}`} refuses its deletion.`;
  const steps = fault
    ? await exemption(evidence, capsule, namespace)
    : await withoutTenant(evidence, capsule, namespace, tenant ?? '');
  return cause('AdmissionBlocking', configurationRef(capsule), {
    source: fault ? `namespace ${namespace.name}` : `Tenant ${tenant}`,
    title: `Capsule cannot identify the Tenant of namespace ${namespace.name}, and blocks its deletion`,
    state: 'refuses the deletion',
    evidence: [fact('why', subject), fact('effect', effect)],
    steps: [next.repairs('If Capsule is down, bring it back first.'), ...steps],
  });
}
