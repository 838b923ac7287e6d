import type { Context, Verdict } from '@tenure/controller';
import { classify, type TenureError } from '@tenure/errors';
import {
  CAPSULE_LEASE,
  CapsuleLeases,
  MutatingWebhooks,
  Tenants,
  ValidatingWebhooks,
  type Identity,
  type Kind,
  type ObjectOf,
  type Tenant,
  type WebhookConfiguration,
} from '@tenure/events';
import { fact, next, refTo, remedyFor } from '@tenure/findings';
import { keyOf, type KubeReader } from '@tenure/kube';
import { finding } from './manifest';

const RETRY_MS = { transient: 2000, other: 30_000 };

/** Evidence that Capsule is, or may be, installed, so that the standalone role must not act. */
export interface CapsuleSign {
  evidence: string;
  remedy: string;
  /** Set if no event will report that the sign has gone. */
  requeueAfterMs?: number;
}

const isCapsules = ({ name, webhooks }: WebhookConfiguration): boolean =>
  name === 'capsule-dynamic-webhook' ||
  webhooks.some((each) => /\.(projectcapsule\.dev|capsule\.clastix\.io)$/.test(each.name));

/** Webhooks with a stale Lease mean that Capsule is down, not gone, so either sign is enough. */
function capsuleSignAmong(
  configurations: WebhookConfiguration[],
  leases: ObjectOf<typeof CapsuleLeases>[],
  now: number,
): CapsuleSign | undefined {
  const remedy = 'Set tenants.role to companion, or finish uninstalling Capsule.';
  const configuration = configurations.find(isCapsules);
  if (configuration) return { evidence: `Capsule's webhook configuration ${configuration.name} exists`, remedy };
  const lease = leases.find(({ name, heldUntil }) => name === CAPSULE_LEASE && heldUntil > now);
  return (
    lease && {
      evidence: `Capsule's Lease ${keyOf(lease)} was renewed recently`,
      remedy,
      requeueAfterMs: lease.heldUntil - now,
    }
  );
}

const cannotTell = (error: TenureError): CapsuleSign => ({
  evidence: `Tenure cannot tell whether Capsule is installed (${error.message})`,
  remedy: remedyFor(error),
});

export function cachedCapsuleSign(context: Context): CapsuleSign | undefined {
  const gap = context.gap(ValidatingWebhooks) ?? context.gap(MutatingWebhooks) ?? context.gap(CapsuleLeases);
  const configurations = [...context.list(ValidatingWebhooks), ...context.list(MutatingWebhooks)];
  return capsuleSignAmong(configurations, context.list(CapsuleLeases), context.now()) ?? (gap && cannotTell(gap));
}

/** Asks the API server. The webhook configurations are named after the Helm release, so they must be listed. */
export async function liveCapsuleSign(api: KubeReader): Promise<CapsuleSign | undefined> {
  const list = async <T extends Identity>(kind: Kind<T>): Promise<T[]> =>
    (await api.list(kind, { fieldSelector: kind.fieldSelector })).map((raw) => kind.project(raw));
  try {
    const [validating, mutating, leases] = await Promise.all([
      list(ValidatingWebhooks),
      list(MutatingWebhooks),
      list(CapsuleLeases),
    ]);
    return capsuleSignAmong([...validating, ...mutating], leases, api.now());
  } catch (thrown) {
    const error = classify(thrown);
    return { ...cannotTell(error), requeueAfterMs: RETRY_MS[error.errorClass === 'Transient' ? 'transient' : 'other'] };
  }
}

export function roleConflict(tenant: Tenant, { evidence, remedy, requeueAfterMs }: CapsuleSign): Verdict {
  const conflict = finding('RoleConflict', refTo(Tenants, tenant), {
    title: `Tenure does not manage Tenant ${tenant.name}, because Capsule may be running`,
    evidence: [
      fact('why', `The setting tenants.role is standalone, but ${evidence}.`),
      fact('effect', 'Tenure acts as a companion, and writes no quotas.'),
    ],
    steps: [next.repairs(remedy)],
  });
  return { findings: [conflict], requeueAfterMs };
}
