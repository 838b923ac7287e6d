// These tests change CRDs, which every teardown on the cluster would notice. So they run one at a time.
import { crd, eventually, namespace, useSandbox } from '../support';
import { CLEANUP, createNamespaces, object } from '../support/stuck';
import { held, stagingOn } from './staging';

const GROUP = 'vaults.example.org';
const GADGETS = 'gadgets.example.org/v1';
const definition = crd(`${GROUP}/v1`, 'Vault');
const [v1] = (definition.spec as { versions: object[] }).versions;
const withV2 = (served: boolean) => ({ versions: [v1, { ...v1, name: 'v2', served, storage: false }] });
const sandbox = useSandbox({
  nats: false,
  crds: [{ ...definition, spec: { ...(definition.spec as object), ...withV2(true) } }],
});
const { teardown, release, untilDeleting, expectLive } = stagingOn(sandbox);

async function withdrawV2() {
  await sandbox.patch(definition, { spec: withV2(false) });
  const type = { apiVersion: `${GROUP}/v2`, kind: 'Vault', plural: 'vaults', namespaced: true };
  await eventually(() => expect(sandbox.client.list(type)).rejects.toMatchObject({ reason: 'KindMissing' }));
  await eventually(() => sandbox.client.list({ ...type, apiVersion: `${GROUP}/v1` }));
}

it('deletes an object and waits for it, although the version in its plan is no longer served', async () => {
  await createNamespaces(sandbox, 'a');
  const [vault] = await sandbox.apply(
    object(`${GROUP}/v1`, 'Vault', { namespace: 'a', name: 'keys', finalizers: [CLEANUP] }),
  );
  const inV2 = `/apis/${GROUP}/v2/namespaces/a/vaults`;
  let withdrawal: Promise<void> | undefined;
  // The dry run ends the plan, so the list that follows it is the first step's.
  const isPlanned = () => proxy.requests.some(({ method, path }) => method === 'DELETE' && path === `${inV2}/keys`);
  const proxy = await sandbox.startProxy(({ path }) =>
    path === inV2 && isPlanned() ? (withdrawal ??= withdrawV2()) : undefined,
  );
  const running = teardown(['a', '--yes'], { KUBECONFIG: proxy.kubeconfig });
  await untilDeleting(vault);
  expect(withdrawal).toBeDefined();
  await expectLive(namespace('a'));
  await release(vault);
  expect(await running).toMatchObject({ code: 0, namespaces: [{ deleted: [{ name: 'keys' }] }] });
});

it("sees an object whose kind was installed after another namespace's last look", async () => {
  await createNamespaces(sandbox, 'b-1', 'b-2');
  const holds = await sandbox.apply(held('b-1'), held('b-2'));
  const running = teardown(['b-1', 'b-2', '--yes']);
  for (const each of holds) await untilDeleting(each);
  await release(holds[0]);
  await eventually(async () => (await sandbox.read(namespace('b-1')))?.status.phase !== 'Active');
  await sandbox.cluster.installCrds(crd(GADGETS, 'Gadget'));
  const [late] = await sandbox.apply(
    object(GADGETS, 'Gadget', { namespace: 'b-2', name: 'late', finalizers: [CLEANUP] }),
  );
  await eventually(() =>
    sandbox.client.list({ apiVersion: GADGETS, kind: 'Gadget', plural: 'gadgets', namespaced: true }),
  );
  await release(holds[1]);
  await untilDeleting(late);
  await expectLive(namespace('b-2'));
  await release(late);
  expect(await running).toMatchObject({ code: 0, namespaces: [{}, { deleted: [{ name: 'held' }, { name: 'late' }] }] });
});
