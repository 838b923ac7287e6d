// The admission policies that fail closed on namespaces. A policy has no server, but can lose its parameters.
import type {
  V1ValidatingAdmissionPolicy as Policy,
  V1ValidatingAdmissionPolicyBinding as PolicyBinding,
} from '@kubernetes/client-node';
import { unlisted } from '@tenure/controller';
import { present, refTo } from '@tenure/findings';
import { resource, type KubeObject, type Raw } from '@tenure/kube';
import { POLICIES } from '../causes/admission';
import { selectorOf, selects } from '../causes/webhooks';
import { asWebhooks } from '../forecast/gather/faults';
import type { Evidence } from '../read/evidence';
import { writesOf, type Gate } from './gates';

const BINDINGS = resource(
  POLICIES.apiVersion,
  'ValidatingAdmissionPolicyBinding',
  'validatingadmissionpolicybindings',
  'cluster',
);

export interface PolicyGate extends Gate {
  /** Says which parameters the policy needs and lacks. It then refuses every request that it matches. */
  missing: string | undefined;
}

async function missingParameters(
  evidence: Evidence,
  { spec: policy }: Raw<Policy>,
  { metadata, spec: binding }: Raw<PolicyBinding>,
): Promise<string | undefined> {
  const { apiVersion = '', kind } = policy?.paramKind ?? {};
  if (!kind) return undefined;
  const { resources, unavailable } = await evidence.discovery();
  const type = resources.find((each) => each.apiVersion === apiVersion && each.kind === kind);
  if (!type)
    return unavailable.includes(apiVersion)
      ? undefined
      : `The policy takes its parameters from kind ${kind} of ${apiVersion}, which the cluster does not serve.`;
  const { name, namespace, selector, parameterNotFoundAction } = binding?.paramRef ?? {};
  if (parameterNotFoundAction !== 'Deny' || (type.namespaced && !namespace)) return undefined;
  const objects = await evidence.list(type, { namespace: evidence.scopeOf(namespace), metadataOnly: true });
  const isIt = ({ metadata: each }: KubeObject): boolean =>
    each.namespace === namespace && (selector ? selects(selectorOf(selector), each.labels) : each.name === name);
  if (!objects || objects.some(isIt)) return undefined;
  const what = `${selector ? `a ${kind} that its selector matches` : `${kind} ${name}`}${namespace ? ` in namespace ${namespace}` : ''}`;
  return `Binding ${metadata.name} takes the policy's parameters from ${what}, which does not exist.`;
}

/** One gate for each binding that denies. `doctor` has the policies' metadata already, so a cluster with none costs nothing. */
export async function policyGates(evidence: Evidence): Promise<PolicyGate[]> {
  const { resources } = await evidence.discovery();
  if (!resources.some(({ apiVersion, kind }) => apiVersion === POLICIES.apiVersion && kind === POLICIES.kind))
    return [];
  const read = async <T>(type: typeof POLICIES): Promise<T[]> => {
    const listed = await evidence.collect('gates', type, {}, (each) => [each as T]);
    if ('objects' in listed) return listed.objects;
    evidence.unchecked.push(unlisted(type, undefined, listed.error));
    return [];
  };
  if (evidence.context.policy.listsClusterWide && !(await evidence.list(POLICIES, { metadataOnly: true }))?.length)
    return [];
  const policies = (await read<Raw<Policy>>(POLICIES)).flatMap((policy) => {
    const [webhook] = asWebhooks(policy);
    const writes = webhook && policy.spec?.failurePolicy !== 'Ignore' ? writesOf(webhook) : [];
    return webhook && writes.length > 0 ? { policy, webhook, writes } : [];
  });
  const bindings = policies.length > 0 ? await read<Raw<PolicyBinding>>(BINDINGS) : [];
  const gates = policies.flatMap(({ policy, webhook, writes }) =>
    bindings
      .filter(({ spec }) => spec?.policyName === policy.metadata.name && spec.validationActions?.includes('Deny'))
      .map(async (binding): Promise<PolicyGate> => {
        const { matchResources } = binding.spec ?? {};
        const [narrower] = asWebhooks({ ...policy, spec: { matchConstraints: matchResources } } as KubeObject);
        const both = present([webhook, narrower]);
        const exclusions = [policy.spec?.matchConstraints, matchResources].flatMap(
          (each) => each?.excludeResourceRules ?? [],
        );
        return {
          ...{ name: policy.metadata.name, object: refTo(POLICIES, policy.metadata), stage: 'policy' },
          writes: writes.filter((each) => !narrower?.rules.length || writesOf(narrower).includes(each)),
          selectors: both.flatMap((each) => present([each.namespaceSelector, each.objectSelector])),
          conditional: Boolean(policy.spec?.matchConditions?.length) || exclusions.length > 0,
          missing: await missingParameters(evidence, policy, binding),
        };
      }),
  );
  return (await Promise.all(gates)).filter(({ writes }) => writes.length > 0);
}
