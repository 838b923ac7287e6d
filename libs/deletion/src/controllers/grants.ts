import type { V1ClusterRole, V1PolicyRule } from '@kubernetes/client-node';
import { groupOf, type KubeObject, type Raw, type Resource } from '@tenure/kube';
import type { Clues } from './clues';
import type { Grant, Reach, SearchFacts, Workload } from './facts';

const BUILT_IN_ROLE = 'kubernetes.io/bootstrapping';

export type Role = Pick<Raw<V1ClusterRole>, 'rules'> & { metadata: Pick<KubeObject['metadata'], 'name' | 'labels'> };

/** A rule that is limited to some names is left out, because a controller cannot know the names in advance. */
const rulesOn = ({ rules }: Role, { apiVersion }: Resource, ...spellings: string[]): V1PolicyRule[] =>
  (rules ?? []).filter(
    ({ apiGroups = [], resources = [], resourceNames = [] }) =>
      resourceNames.length === 0 &&
      apiGroups.some((each) => each === groupOf(apiVersion) || each === '*') &&
      resources.some((each) => spellings.includes(each) || each === '*'),
  );

const writes = ({ verbs }: V1PolicyRule): boolean => verbs.some((verb) => ['update', 'patch', '*'].includes(verb));

export const verbsOn = (role: Role, type: Resource): string[] => [
  ...new Set(rulesOn(role, type, type.plural).flatMap(({ verbs }) => verbs)),
];

/** The operators' API groups in which a role may write some kind's status. Usually only their controller may. */
export const groupsServedBy = ({ metadata, rules }: Role): string[] =>
  (metadata.labels?.[BUILT_IN_ROLE] ? [] : (rules ?? []))
    .filter((rule) => writes(rule) && rule.resources?.some((each) => each === '*' || each.endsWith('/status')))
    .flatMap(({ apiGroups = [] }) => apiGroups.filter((group) => group.includes('.') && !group.endsWith('.k8s.io')));

export function reachOf(role: Role, type: Resource): Reach | undefined {
  const { metadata } = role;
  const covering = (...spellings: string[]): V1PolicyRule[] => rulesOn(role, type, ...spellings);
  const names = ({ apiGroups }: V1PolicyRule): boolean =>
    !metadata.labels?.[BUILT_IN_ROLE] && !apiGroups?.includes('*');

  const onKind = covering(type.plural);
  const onSubresources = ['status', 'finalizers'].flatMap((each) => covering(`${type.plural}/${each}`, `*/${each}`));
  if (onKind.filter(names).some(writes)) return onSubresources.filter(names).some(writes) ? 'status' : 'write';
  if (onKind.some(writes)) return 'broad';
  return onKind.some(names) ? 'read' : undefined;
}

/** The user and the groups as which the API server knows a workload's ServiceAccount. */
export const identityOf = ({ namespace, account }: Workload): { user: string; groups: string[] } => ({
  user: `system:serviceaccount:${namespace}:${account}`,
  groups: ['system:serviceaccounts', `system:serviceaccounts:${namespace}`, 'system:authenticated'],
});

export function isGrantedTo(
  { subject: { kind, name, namespace } }: Pick<Grant, 'subject'>,
  workload: Workload,
): boolean {
  if (kind === 'ServiceAccount') return namespace === workload.namespace && name === workload.account;
  if (!name.startsWith('system:')) return false;
  const { user, groups } = identityOf(workload);
  return kind === 'User' ? name === user : groups.includes(name);
}

export const reachesOf = (grants: Grant[], workload: Workload): Reach[] =>
  grants.filter((grant) => isGrantedTo(grant, workload)).map(({ reach }) => reach);

export const mayWrite = (grants: Grant[], workload: Workload): boolean =>
  reachesOf(grants, workload).some((reach) => reach !== 'read');

export const isAccount = ({ subject }: Pick<Grant, 'subject'>): boolean => subject.kind === 'ServiceAccount';

/** The grants that a controller of this finalizer could be using. A wildcard could be anyone's. */
export const namedGrants = ({ grants }: SearchFacts, clues: Clues): Grant[] =>
  grants.filter(
    ({ reach, subject }) =>
      (reach === 'status' || reach === 'write') && (clues.ownsKind || clues.resemble(subject.name, subject.namespace)),
  );
