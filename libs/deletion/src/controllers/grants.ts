import type { V1ClusterRole, V1PolicyRule } from '@kubernetes/client-node';
import { groupOf, type Raw, type Resource } from '@tenure/kube';
import type { Clues } from './clues';
import type { Grant, Reach, SearchFacts, Workload } from './facts';

const BUILT_IN_ROLE = 'kubernetes.io/bootstrapping';

/** A rule that is limited to some names is left out, because a controller cannot know the names in advance. */
export function reachOf({ metadata, rules }: Raw<V1ClusterRole>, type: Resource): Reach | undefined {
  const group = groupOf(type.apiVersion);
  const covering = (...spellings: string[]): V1PolicyRule[] =>
    (rules ?? []).filter(
      ({ apiGroups = [], resources = [], resourceNames = [] }) =>
        resourceNames.length === 0 &&
        apiGroups.some((each) => each === group || each === '*') &&
        resources.some((each) => spellings.includes(each) || each === '*'),
    );
  const writes = ({ verbs }: V1PolicyRule): boolean => verbs.some((verb) => ['update', 'patch', '*'].includes(verb));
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

export function isGrantedTo({ subject: { kind, name, namespace } }: Grant, workload: Workload): boolean {
  if (kind === 'ServiceAccount') return namespace === workload.namespace && name === workload.account;
  const { user, groups } = identityOf(workload);
  return kind === 'User' ? name === user : groups.includes(name);
}

export const reachesOf = (grants: Grant[], workload: Workload): Reach[] =>
  grants.filter((grant) => isGrantedTo(grant, workload)).map(({ reach }) => reach);

export const mayWrite = (grants: Grant[], workload: Workload): boolean =>
  reachesOf(grants, workload).some((reach) => reach !== 'read');

export const isAccount = ({ subject }: Grant): boolean => subject.kind === 'ServiceAccount';

/** The grants that a controller of this finalizer could be using. A wildcard could be anyone's. */
export const namedGrants = ({ grants }: SearchFacts, clues: Clues): Grant[] =>
  grants.filter(
    ({ reach, subject }) =>
      (reach === 'status' || reach === 'write') && (clues.ownsKind || clues.resemble(subject.name, subject.namespace)),
  );
