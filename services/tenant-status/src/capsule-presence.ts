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
import { refTo, remedyFor } from '@tenure/findings';
import { keyOf, type KubeReader } from '@tenure/kube';
import { finding } from './manifest';

const RETRY_MS = { transient: 2000, other: 30_000 };

/** A reason to think that Capsule is, or may be, keeping the Tenants too. */
export interface Rival {
  sign: string;
  remedy: string;
  /** When to look again, if no event will say that it is over. */
  requeueAfterMs?: number;
}

const isCapsules = ({ name, webhooks }: WebhookConfiguration): boolean =>
  name === 'capsule-dynamic-webhook' ||
  webhooks.some((each) => /\.(projectcapsule\.dev|capsule\.clastix\.io)$/.test(each.name));

/** Webhooks with a stale Lease mean that Capsule is down, not gone, so either sign is enough. */
function rivalAmong(
  configurations: WebhookConfiguration[],
  leases: ObjectOf<typeof CapsuleLeases>[],
  now: number,
): Rival | undefined {
  const remedy = 'Set tenants.role to companion, or finish uninstalling Capsule.';
  const configuration = configurations.find(isCapsules);
  if (configuration) return { sign: `Capsule's webhook configuration ${configuration.name} exists`, remedy };
  const lease = leases.find(({ name, heldUntil }) => name === CAPSULE_LEASE && heldUntil > now);
  return lease && { sign: `Capsule's Lease ${keyOf(lease)} is fresh`, remedy, requeueAfterMs: lease.heldUntil - now };
}

const doubt = (error: TenureError): Rival => ({
  sign: `Tenure cannot tell whether Capsule is installed (${error.message})`,
  remedy: remedyFor(error),
});

export function rivalInCache(context: Context): Rival | undefined {
  const gap = context.gap(ValidatingWebhooks) ?? context.gap(MutatingWebhooks) ?? context.gap(CapsuleLeases);
  const configurations = [...context.list(ValidatingWebhooks), ...context.list(MutatingWebhooks)];
  return rivalAmong(configurations, context.list(CapsuleLeases), context.now()) ?? (gap && doubt(gap));
}

/** Three lists at once. The configurations are named after the Helm release, so they cannot be read by name. */
export async function rivalLive(api: KubeReader): Promise<Rival | undefined> {
  const list = async <T extends Identity>(kind: Kind<T>): Promise<T[]> =>
    (await api.list(kind, { fieldSelector: kind.fieldSelector })).map((raw) => kind.project(raw));
  try {
    const [validating, mutating, leases] = await Promise.all([
      list(ValidatingWebhooks),
      list(MutatingWebhooks),
      list(CapsuleLeases),
    ]);
    return rivalAmong([...validating, ...mutating], leases, api.now());
  } catch (thrown) {
    const error = classify(thrown);
    return { ...doubt(error), requeueAfterMs: RETRY_MS[error.errorClass === 'Transient' ? 'transient' : 'other'] };
  }
}

export function roleConflict(tenant: Tenant, { sign, remedy, requeueAfterMs }: Rival): Verdict {
  const message = `tenants.role is standalone, but ${sign}. Tenure acts as a companion, and writes no quotas.`;
  return { findings: [finding('RoleConflict', refTo(Tenants, tenant), { message, remedy })], requeueAfterMs };
}
