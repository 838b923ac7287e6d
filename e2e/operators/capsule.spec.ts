import { apply, eventually, namespace, tenant, TENANT_LABEL, uniqueName, useSandbox } from '../support';
import { startCapsule, type Capsule } from './support/capsule';

const sandbox = useSandbox();
let capsule: Capsule;
beforeAll(async () => void (capsule = await startCapsule(sandbox)));

it("puts an owner's namespace in their Tenant", async () => {
  const name = uniqueName();
  const [owner] = await sandbox.apply(tenant(name));
  const [made] = await eventually(() => apply(sandbox.clientFor(capsule.owner), namespace(name)));
  expect(made.metadata.labels).toMatchObject({ [TENANT_LABEL]: name });
  await eventually(async () => expect((await sandbox.read(owner))?.status).toMatchObject({ namespaces: [name] }));
});
