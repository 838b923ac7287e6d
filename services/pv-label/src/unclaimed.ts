import type { Context, Verdict } from '@tenure/controller';
import { belongsTo, Claims, Volumes, type Volume } from '@tenure/events';
import { fact, next, refTo } from '@tenure/findings';
import type { Ownership } from './decision';
import { finding } from './manifest';

export const SELECTORS_REFUSED =
  'Capsule before 0.13 refuses every claim with a selector, and no label on the volume helps with that.';

/** Velero's data mover makes the claim first, with a selector for this label. */
const RESTORE_LABEL = 'velero.io/dynamic-pv-restore';
/** Until then, the claim may be just about to be made. */
const PATIENCE_MS = 10 * 60_000;
/** Kubernetes puts labels such as the zone on a volume by itself, so those are no sign of a selector. */
const KUBERNETES_LABEL = /^([^/]+\.)?(kubernetes|k8s)\.io\//;

/** Whether it is reserved but not bound, and has a label by which its claim may be meant to choose it. */
export const mayAwaitSelector = ({ otherLabels = [] }: Volume): boolean =>
  otherLabels.some((key) => !KUBERNETES_LABEL.test(key));

/** Reports a rightly labelled volume whose claim Capsule may have refused. A refused claim leaves no other trace. */
export async function unclaimed({ volume, namespace, tenant }: Ownership, context: Context): Promise<Verdict> {
  const { claim } = volume;
  if (!claim?.name || volume.phase || !mayAwaitSelector(volume) || !namespace || namespace.deletedAt) return {};
  if (!tenant || !belongsTo(namespace, tenant) || volume.tenantLabel !== tenant.name) return {};
  const restored = volume.otherLabels?.includes(RESTORE_LABEL);
  if (!restored && context.now() - Date.parse(volume.createdAt) < PATIENCE_MS) return {};
  if ((await context.confirm(Claims, claim)).state !== 'absent') return {};

  const sign = restored
    ? 'Velero restored the volume and gives its claim a label selector, so Capsule may have refused the claim.'
    : "The volume has labels that the claim's selector may be meant to match.";
  const waiting = finding('VolumeUnclaimed', refTo(Volumes, volume), {
    namespaces: [namespace.name],
    title: `PersistentVolume ${volume.name} waits for a claim that Capsule may have refused`,
    evidence: [
      fact('claim', `The volume is reserved for claim ${namespace.name}/${claim.name}, which does not exist. ${sign}`),
      fact('why', SELECTORS_REFUSED),
    ],
    steps: [
      next.repairs(
        `If the claim was refused, make it with volumeName ${volume.name} and no selector, or upgrade Capsule to 0.13 or later.`,
      ),
    ],
    ...(restored && { severity: 'warning' }),
  });
  return { findings: [waiting] };
}
