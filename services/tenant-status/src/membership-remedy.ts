import type { Live } from '@tenure/controller';
import { Namespaces, TENANT_LABEL, Tenants, type Namespace, type Tenant } from '@tenure/events';
import { kubectl } from '@tenure/findings';
import type { KubeObject } from '@tenure/kube';
import { RELINK_MANAGER, type Exemption } from './capsule-exemption';

/**
 * Puts the namespace in `tenant` alone, or in none. It fails if the namespace has changed since, and also if the Tenant
 * has been made anew, because the garbage collector deletes a namespace whose owner's UID is stale.
 */
function relinkCommand({ object: namespace, raw }: Live<Namespace, KubeObject>, tenant: Tenant | undefined): string {
  const others = (raw.metadata.ownerReferences ?? []).filter(
    ({ uid }) => !namespace.tenantOwners.some((owner) => owner.uid === uid),
  );
  const owner = tenant && { apiVersion: Tenants.apiVersion, kind: Tenants.kind, name: tenant.name, uid: tenant.uid };
  const metadata = {
    resourceVersion: namespace.resourceVersion,
    labels: { [TENANT_LABEL]: tenant?.name ?? null },
    ownerReferences: owner ? [...others, owner] : others,
  };
  const flags = [`--field-manager=${RELINK_MANAGER}`, '--type=merge'];
  const patch = kubectl('patch', Namespaces, namespace, ...flags, '-p', JSON.stringify({ metadata }));
  if (!tenant) return patch;
  return `${kubectl('wait', Tenants, tenant, `--for=jsonpath={.metadata.uid}=${tenant.uid}`, '--timeout=0')} && ${patch}`;
}

/** `tenant` is the one that the namespace seems to be meant for, if any such exists. */
export function membershipRemedy(
  namespace: Live<Namespace, KubeObject>,
  tenant: Tenant | undefined,
  exemption: Exemption | 'none' | 'unknown',
): string {
  const [warning, step] = tenant
    ? [
        `Once it is relinked, deleting Tenant ${tenant.name} deletes this namespace. Go on only if that is right.`,
        'Relink it',
      ]
    : [
        'No Tenant that it names exists, or will stay. Create one and look again, or go on to leave it in none.',
        'Unlink it',
      ];
  const relink = `${step}: ${relinkCommand(namespace, tenant)}`;
  if (exemption === 'none') return `${warning} ${relink}`;
  if (exemption === 'unknown')
    return (
      `${warning} If Capsule's webhooks refuse the change, a cluster-admin must first exempt it from them. ` +
      `From Capsule 0.13 on, the steps are shown to anyone who may list CapsuleConfigurations. ${relink}`
    );
  return [
    warning,
    "Capsule's webhooks refuse the change, so these steps need a cluster-admin.",
    ...(exemption.begin ? [`Exempt it, which takes Capsule a moment: ${exemption.begin}.`] : []),
    `${relink}.`,
    `End the exemption: ${exemption.end}.`,
    ...(tenant ? ['On Capsule 0.14, a Capsule administrator can relink it with no exemption.'] : []),
  ].join(' ');
}
