import type { Context } from '@tenure/controller';
import { classify } from '@tenure/errors';
import { CAPSULE_GROUP } from '@tenure/events';
import { kubectl } from '@tenure/findings';
import { resource, type JsonPatchOperation, type KubeObject } from '@tenure/kube';
import * as z from 'zod';

const CONFIGURATIONS = resource(`${CAPSULE_GROUP}/v1beta2`, 'CapsuleConfiguration', 'capsuleconfigurations', 'cluster');
const MAX_AGE_MS = 2000;

/** A request that mends a namespace's membership names this field manager. */
export const RELINK_MANAGER = 'tenure-relink';

/** The webhooks skip a relink only if a cluster-admin sends it, because any Tenant's owner may patch any namespace. */
const EXEMPTION = {
  name: RELINK_MANAGER,
  expression: `!has(request.options.fieldManager) || request.options.fieldManager != "${RELINK_MANAGER}" || !authorizer.group("*").resource("*").check("*").allowed()`,
};

const webhooks = z
  .object({
    webhooks: z.array(
      z.object({ name: z.string(), matchConditions: z.array(z.object({ name: z.string() })).optional() }),
    ),
  })
  .optional()
  .catch(undefined);
const admissionSchema = z.object({
  spec: z.object({ admission: z.object({ validating: webhooks, mutating: webhooks }) }),
});

/**
 * The commands that begin and end a relink's exemption from Capsule's namespace webhooks. There is no `begin` if it is
 * already in place.
 */
export interface Exemption {
  begin: string | undefined;
  end: string;
}

/** Capsule undoes any edit of its webhook configurations, so the commands edit the CapsuleConfiguration behind them. */
export function exemptionIn(configuration: KubeObject): Exemption | undefined {
  const admission = admissionSchema.safeParse(configuration).data?.spec.admission;
  const [begin, end]: [JsonPatchOperation[], JsonPatchOperation[]] = [[], []];
  for (const type of ['validating', 'mutating'] as const)
    for (const [index, { name, matchConditions }] of (admission?.[type]?.webhooks ?? []).entries()) {
      if (!name.startsWith('namespaces.')) continue;
      const path = `/spec/admission/${type}/webhooks/${index}/matchConditions`;
      const at = matchConditions?.findIndex((each) => each.name === EXEMPTION.name) ?? -1;
      if (at < 0)
        begin.push(
          matchConditions
            ? { op: 'add', path: `${path}/0`, value: EXEMPTION }
            : { op: 'add', path, value: [EXEMPTION] },
        );
      const own = `${path}/${Math.max(at, 0)}`;
      end.push({ op: 'test', path: `${own}/name`, value: EXEMPTION.name }, { op: 'remove', path: own });
    }
  if (end.length === 0) return undefined;
  const { name, generation } = configuration.metadata;
  const patch = (operations: JsonPatchOperation[]): string =>
    kubectl('patch', CONFIGURATIONS, { name }, '--type=json', '-p', JSON.stringify(operations));
  const unchanged: JsonPatchOperation = { op: 'test', path: '/metadata/generation', value: generation };
  return { begin: begin.length > 0 ? patch([unchanged, ...begin]) : undefined, end: patch(end) };
}

/** `none` if the cluster has no CapsuleConfiguration. `unknown` if it cannot be read, or lists no webhooks, as in 0.12. */
export async function capsuleExemption(context: Context): Promise<Exemption | 'none' | 'unknown'> {
  try {
    const configurations = await context.lists.list(CONFIGURATIONS, { maxAgeMs: MAX_AGE_MS });
    return configurations.length === 0 ? 'none' : (configurations.map(exemptionIn).find(Boolean) ?? 'unknown');
  } catch (error) {
    return classify(error).reason === 'KindMissing' ? 'none' : 'unknown';
  }
}
