import { ROLE_TYPES } from '../controllers/read-grants';
import { rolesOfTenant, useOf } from './helm-uses';

it.each([
  [{ owners: [{ clusterRoles: ['admin', 'door'] }] }, 'used'],
  [{ additionalRoleBindings: [{ clusterRoleName: 'door' }] }, 'used'],
  [{ owners: [{ kind: 'User', name: 'door' }] }, 'unused'],
])('a ClusterRole that no binding names, beside a Tenant with %j, is %s', (spec, state) => {
  const role = { type: ROLE_TYPES.ClusterRole, object: { metadata: { name: 'door' } } };
  const tenantRoles = rolesOfTenant({ metadata: { name: 'solar' }, spec });
  expect(useOf(role, 'ingress', { bindings: [], isAggregated: () => false, tenantRoles }).state).toBe(state);
});
