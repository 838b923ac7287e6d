import type { Live } from '@tenure/controller';
import { Namespaces, TENANT_LABEL, Tenants, type Namespace, type Tenant } from '@tenure/events';
import { kubectl, next, present, type NextStep } from '@tenure/findings';
import type { JsonPatchOperation, KubeObject } from '@tenure/kube';
import { sentences } from '@tenure/text';
import { RELINK_MANAGER, type Exemption } from './capsule-exemption';

const LABEL_PATH = `/metadata/labels/${TENANT_LABEL.replace('/', '~1')}`;
export const OWNERS_PATH = '/metadata/ownerReferences';

/** Makes a JSON Patch fail once the namespace has other owners or another tenant label. A missing field equals null. */
export const sameMembership = ({ metadata }: KubeObject): JsonPatchOperation[] => [
  { op: 'test', path: '/metadata/uid', value: metadata.uid },
  { op: 'test', path: OWNERS_PATH, value: metadata.ownerReferences ?? null },
  { op: 'test', path: LABEL_PATH, value: metadata.labels?.[TENANT_LABEL] ?? null },
];

/**
 * Puts the namespace in `tenant` alone, or in none. It fails if its membership has changed since, and also if the Tenant
 * has been made anew, because the garbage collector deletes a namespace whose owner's UID is stale.
 */
function relinkCommand({ object: namespace, raw }: Live<Namespace, KubeObject>, tenant: Tenant | undefined): string {
  const others = (raw.metadata.ownerReferences ?? []).filter(
    ({ uid }) => !namespace.tenantOwners.some((owner) => owner.uid === uid),
  );
  const owner = tenant && { apiVersion: Tenants.apiVersion, kind: Tenants.kind, name: tenant.name, uid: tenant.uid };
  const operations = sameMembership(raw);
  operations.push({ op: 'add', path: OWNERS_PATH, value: owner ? [...others, owner] : others });
  if (tenant) operations.push({ op: 'add', path: LABEL_PATH, value: tenant.name });
  else if (raw.metadata.labels?.[TENANT_LABEL] !== undefined) operations.push({ op: 'remove', path: LABEL_PATH });
  const flags = [`--field-manager=${RELINK_MANAGER}`, '--type=json'];
  const patch = kubectl('patch', Namespaces, namespace, ...flags, '-p', JSON.stringify(operations));
  if (!tenant) return patch;
  return `${kubectl('wait', Tenants, tenant, `--for=jsonpath={.metadata.uid}=${tenant.uid}`, '--timeout=0')} && ${patch}`;
}

/** `tenant` is the one that the namespace seems to be meant for, if any such exists. */
export function membershipSteps(
  namespace: Live<Namespace, KubeObject>,
  tenant: Tenant | undefined,
  exemption: Exemption | 'none' | 'unknown',
): NextStep[] {
  const [warning, step] = tenant
    ? [
        `Once the namespace is relinked, deleting Tenant ${tenant.name} deletes this namespace. Go on only if that is right.`,
        'Relink the namespace.',
      ]
    : [
        'The namespace names no Tenant that exists and will stay. Create the Tenant and check again, or follow the next steps to leave the namespace in no Tenant.',
        'Unlink the namespace.',
      ];
  const refusal = {
    none: false,
    unknown:
      "If Capsule's webhooks refuse the change, a cluster-admin must first exempt the change from those webhooks. From Capsule 0.13 on, the steps are shown to anyone who may list CapsuleConfigurations.",
  } as const;
  const relink = next.repairs(step, relinkCommand(namespace, tenant));
  if (typeof exemption === 'string') return [next.repairs(sentences(warning, refusal[exemption])), relink];
  return present([
    next.repairs(`${warning} Capsule's webhooks refuse the change, so these steps need a cluster-admin.`),
    exemption.begin &&
      next.repairs('Exempt the change from those webhooks, which takes Capsule a moment.', exemption.begin),
    relink,
    next.repairs('End the exemption.', exemption.end),
    tenant && next.repairs('On Capsule 0.14, a Capsule administrator can relink the namespace with no exemption.'),
  ]);
}
