import type { Scenario } from '../report/rows';
import { argoCd } from './argocd';
import { backlog, replicas, smallTenants } from './backlog';
import { doctor } from './doctor';
import { idle, largeCluster } from './large-cluster';
import { largeObjects } from './large-objects';
import { manyKinds } from './many-kinds';
import { newVolumes, smallTenant } from './new-volumes';
import { plainPreviews, previews } from './previews';
import { rebalance } from './rebalance';
import { stuck } from './stuck';
import { teardown } from './teardown';
import { newNamespaces, prune, quotaRequests } from './tenant-status';

/** In the order of the table. Each title describes the full size. */
export const SCENARIOS: Record<string, { title: string; run: Scenario }> = {
  volumes: { title: 'New volume to labelled, in a Tenant of 100', run: newVolumes },
  burst: { title: 'New volumes, in a Tenant of one namespace', run: smallTenant },
  backlog: { title: 'Backlog of 5,000 volumes, in a Tenant of 100', run: backlog },
  tenants: { title: 'Backlog of 5,000 volumes, in 20 Tenants of 5', run: smallTenants },
  replicas: { title: 'Backlog of 2,000, with 50 ms added to API calls', run: replicas },
  prune: { title: 'Namespace gone to pruned, in a Tenant of 100', run: prune },
  standalone: { title: 'Standalone: new namespace to listed with its quota', run: newNamespaces },
  quotas: { title: 'Standalone: requests', run: quotaRequests },
  rebalance: { title: 'Standalone Tenant of 3,000, during a rebalance', run: rebalance },
  large: { title: '10,000 namespaces, 200 Tenants, 20,000 volumes', run: largeCluster },
  objects: { title: '1,000 RoleBindings of 1 MiB, and 500 ConfigMaps of 200 KB', run: largeObjects },
  kinds: { title: '500 CRDs of Crossplane, and 1,500 objects', run: manyKinds },
  idle: { title: 'Idle, on an empty cluster', run: idle },
  doctor: { title: '`doctor` on 1,000 namespaces and 2,000 volumes', run: doctor },
  stuck: { title: '`doctor` with one stuck object in each of 3,000 namespaces', run: stuck },
  teardown: { title: '`teardown --dry-run` of one large namespace', run: teardown },
  previews: { title: '`teardown` of 20 previews, among 100 CRDs', run: previews },
  plain: { title: '`teardown` of 20 previews with no finalizers', run: plainPreviews },
  argocd: { title: 'A namespace deleted under the real Argo CD', run: argoCd },
};
