import { clusterWideAccess, eventually, showOnFailure, startArgoCd, useSandbox } from '../support';
import { clusterSecretsIn, doctorOn } from '../support/argocd';

const sandbox = useSandbox({ nats: false });
const secrets = clusterSecretsIn(sandbox, 'argocd');
let argo, secret, app;

beforeAll(async () => {
  argo = await startArgoCd(sandbox.cluster, { env: { ARGOCD_K8S_CLIENT_QPS: '500' } });
  sandbox.defer(() => argo.stop());
  showOnFailure(() => [argo.controller, argo.repoServer]);
  await argo.admit('shop');
  secret = await argo.register(['shop']);
  await argo.commit('first');
  [app] = await sandbox.apply(argo.application('shop', 'shop'));
  await eventually(async () => expect(await argo.deployed('shop')).toBe('first'));
}, 240_000);

it.each([
  { rights: 'RoleBindings', respectRBAC: '', list: 'shop,gone', sync: 'failed', says: ['error'] },
  { rights: 'cluster-wide', respectRBAC: '', list: 'shop,gone,team-*', sync: 'synced', says: ['warning', 'info'] },
  { rights: 'cluster-wide', respectRBAC: '', list: 'shop,a/b', sync: 'failed', says: ['error'] },
  { rights: 'RoleBindings', respectRBAC: 'normal', list: 'shop,gone', sync: 'synced', says: ['warning'] },
  { rights: 'RoleBindings', respectRBAC: 'strict', list: 'shop,gone', sync: 'failed', says: ['error'] },
  { rights: 'RoleBindings', respectRBAC: 'strict', list: 'gone,shop', sync: 'synced', says: ['error'], unchecked: 1 },
])(
  'with $rights, respectRBAC "$respectRBAC" and the list $list, the cache has $sync and Tenure says $says',
  async ({ rights, respectRBAC, list, sync, says, unchecked = 0 }) => {
    await argo.controller.kill();
    await sandbox.apply(clusterWideAccess(argo.account));
    if (rights !== 'cluster-wide') await sandbox.remove(clusterWideAccess(argo.account));
    await secrets.setList(secret, list);
    const text = `${rights} ${respectRBAC} ${list}`;
    await argo.commit(text);
    await argo.refresh(app);
    const before = argo.cacheSyncs().length;
    await argo.configure({ 'resource.respectRBAC': respectRBAC });

    await eventually(() => expect(argo.cacheSyncs()[before]).toBe(sync));
    if (sync === 'synced') await eventually(async () => expect(await argo.deployed('shop')).toBe(text));
    const report = await doctorOn(sandbox, 'argocd');
    expect(report.findings.map(({ severity }) => severity)).toEqual(says);
    expect(report.unchecked).toHaveLength(unchecked);
  },
);
