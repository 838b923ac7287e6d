// The model's RBAC.
import { K } from '../kinds';
import type { Store } from './store';

export interface User {
  username: string;
  groups: string[];
}

export interface Attributes {
  verb: string;
  group?: string;
  resource: string;
  subresource?: string;
  namespace?: string;
  name?: string;
}

interface Rule {
  verbs: string[];
  apiGroups?: string[];
  resources?: string[];
  resourceNames?: string[];
}

export const ADMINISTRATOR: User = { username: 'admin', groups: ['system:masters', 'system:authenticated'] };

export const userOf = ({ namespace, name }: { namespace?: string; name: string }): User => ({
  username: `system:serviceaccount:${namespace}:${name}`,
  groups: ['system:serviceaccounts', `system:serviceaccounts:${namespace}`, 'system:authenticated'],
});

const EVERYTHING: Rule = { verbs: ['*'], apiGroups: ['*'], resources: ['*'] };
const SELF_REVIEWS: Rule = {
  verbs: ['create'],
  apiGroups: ['authorization.k8s.io', 'authentication.k8s.io'],
  resources: ['selfsubjectaccessreviews', 'selfsubjectrulesreviews', 'selfsubjectreviews'],
};

export function rulesOf(store: Store, { username, groups }: User, namespace: string | undefined): Rule[] {
  if (groups.includes('system:masters')) return [EVERYTHING];
  const names = (subject) =>
    subject.kind === 'Group'
      ? groups.includes(subject.name)
      : username === (subject.kind === 'User' ? subject.name : userOf(subject).username);
  const bindings = [...store.list(K.ClusterRoleBinding), ...(namespace ? store.list(K.RoleBinding, namespace) : [])];
  const granted = bindings
    .filter(({ subjects }) => (subjects as object[]).some(names))
    .flatMap(({ roleRef }) => {
      const { kind, name } = roleRef as { kind: 'Role' | 'ClusterRole'; name: string };
      const role = store.get({ ...K[kind], metadata: { name, namespace: kind === 'Role' ? namespace : undefined } });
      return (role?.rules as Rule[] | undefined) ?? [];
    });
  return [SELF_REVIEWS, ...granted];
}

export function isAllowed(store: Store, user: User, attributes: Attributes) {
  const { verb, group = '', resource, subresource, namespace, name = '' } = attributes;
  const has = (values: string[] = [], value: string) => values.includes('*') || values.includes(value);
  return rulesOf(store, user, namespace).some(
    (rule) =>
      has(rule.verbs, verb) &&
      has(rule.apiGroups, group) &&
      has(rule.resources, subresource ? `${resource}/${subresource}` : resource) &&
      (!rule.resourceNames?.length || rule.resourceNames.includes(name)),
  );
}
