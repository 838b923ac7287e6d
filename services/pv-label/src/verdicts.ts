import type { Context, Repair, Verdict } from '@tenure/controller';
import type { Lookup } from '@tenure/errors';
import { Claims, TENANT_LABEL, Volumes, type Claim, type Namespace, type Volume } from '@tenure/events';
import { fact, kubectl, next, refTo, type Finding } from '@tenure/findings';
import type { Decision } from './decision';
import { LABEL_PATH, labelChange, storedLabel, test, testedLabelChange } from './label-change';
import { finding } from './manifest';
import { SELECTORS_REFUSED } from './unclaimed';

/** It fails if the volume has since been claimed from another namespace, or has been given another label. */
function labelCommand(volume: Volume, namespace: Namespace, tenant: string): string {
  const label = storedLabel(volume);
  if (label === undefined) {
    const condition = `--for=jsonpath={.spec.claimRef.namespace}=${namespace.name}`;
    const check = kubectl('wait', Volumes, volume, condition, '--timeout=0');
    return `${check} && ${kubectl('label', Volumes, volume, `${TENANT_LABEL}=${tenant}`)}`;
  }
  const patch = [
    test('/metadata/uid', volume.uid),
    test('/spec/claimRef/namespace', namespace.name),
    test(LABEL_PATH, label),
    { op: 'replace', path: LABEL_PATH, value: tenant },
  ];
  return kubectl('patch', Volumes, volume, '--type=json', '-p', JSON.stringify(patch));
}

/** The volume alone cannot tell: it names a claim, and may even be Bound, while Capsule keeps that claim Pending. */
function consequence(claim: Lookup<Claim> | undefined): string {
  if (claim?.state === 'absent')
    return `That claim does not exist, and Capsule refuses one that names a volume with no label. ${SELECTORS_REFUSED}`;
  if (claim?.state !== 'found') return 'Capsule lets no claim bind to a volume that has no tenant label.';
  return claim.value.bound
    ? 'That claim is already Bound, but Capsule before 0.14 refuses changes to it.'
    : 'That claim is not Bound, and Capsule does not let it bind to this volume.';
}

/** `claim` is given only if it was read. */
function unlabelled(volume: Volume, namespace: Namespace, tenant: string, claim?: Lookup<Claim>): Finding {
  return finding('VolumeUnlabelled', refTo(Volumes, volume), {
    namespaces: [namespace.name],
    title: `PersistentVolume ${volume.name} has no tenant label`,
    evidence: [
      fact(
        'claim',
        `The volume is reserved for claim ${namespace.name}/${volume.claim?.name ?? ''} of Tenant ${tenant}.`,
      ),
      fact('effect', consequence(claim)),
    ],
    steps: [next.repairs('Label the volume.', labelCommand(volume, namespace, tenant))],
  });
}

function tenantConflict(volume: Volume, namespace: Namespace, tenant: string): Finding {
  return finding('VolumeTenantConflict', refTo(Volumes, volume), {
    namespaces: [namespace.name],
    title: `PersistentVolume ${volume.name} is labelled for another Tenant than its claim's`,
    evidence: [
      fact(
        'why',
        `The volume is labelled for Tenant ${volume.tenantLabel ?? ''}, but its claim is in namespace ${namespace.name}, which belongs to Tenant ${tenant}.`,
      ),
    ],
    steps: [
      next.destroys(
        `Relabelling hands the volume's data to Tenant ${tenant}. Only if that is right, relabel the volume.`,
        labelCommand(volume, namespace, tenant),
      ),
    ],
  });
}

/** For a volume that may be older than its namespace, though their creation times are equal. */
export function unproven({ volume, namespace, tenant }: Decision, why: string): Finding {
  if (volume.tenantLabel !== undefined) return tenantConflict(volume, namespace, tenant);
  return finding('VolumeUnlabelled', refTo(Volumes, volume), {
    severity: volume.ignored ? 'info' : 'warning',
    namespaces: [namespace.name],
    title: `PersistentVolume ${volume.name} has no tenant label, and its Tenant is not certain`,
    state: 'unproven',
    evidence: [
      fact('claim', `The volume is reserved for claim ${namespace.name}/${volume.claim?.name ?? ''}.`),
      fact(
        'why',
        `The volume was created in the same second as that namespace, and ${why}. So it may be meant for an earlier namespace of that name.`,
      ),
      fact(
        'effect',
        'Tenure labels the volume only once the claim is bound to it. Capsule refuses a claim that names a volume with no label.',
      ),
    ],
    steps: [
      next.repairs(
        `Only if its data is Tenant ${tenant}'s, label the volume.`,
        labelCommand(volume, namespace, tenant),
      ),
    ],
  });
}

export async function verdictFor({ action, volume, namespace, tenant }: Decision, context: Context): Promise<Verdict> {
  if (action === 'report') return { findings: [tenantConflict(volume, namespace, tenant)] };
  // Only the wording needs the claim. A service does without, or it would read every claim at every resync.
  const claim =
    context.policy.looksOnce && volume.claim?.name ? await context.confirm(Claims, volume.claim) : undefined;
  const repair: Repair = {
    id: 'volume labelled',
    done: 'volume labelled',
    summary:
      volume.tenantLabel === undefined
        ? `label it for Tenant ${tenant}`
        : `hand it from Tenant ${volume.tenantLabel} to Tenant ${tenant}, with its data`,
    finding:
      volume.tenantLabel === undefined
        ? unlabelled(volume, namespace, tenant, claim)
        : tenantConflict(volume, namespace, tenant),
    evidence: {
      claim: volume.claim,
      namespaceUid: namespace.uid,
      owner: namespace.tenantOwners[0],
      previousLabel: volume.tenantLabel,
    },
    // A change that is shown to a person keeps its short form.
    change: (context.acting && !context.policy.looksOnce ? testedLabelChange : labelChange)(volume, tenant),
    undoKey: tenant,
  };
  return { repairs: [repair] };
}
