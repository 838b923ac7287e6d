// What `explain` and `doctor` read from the Pods and logs of real controllers, which no catalogue knows.
import { BUSYBOX_IMAGE, crd, eventually, namespace } from '../support';
import { accountWith, deleting } from '../support/operators';
import { followRemedy } from '../support/remedies';
import { object, report } from '../support/stuck';
import { useNode } from './support/node';

const WORDS = ['anvil', 'bellow', 'chisel', 'drill', 'easel'];
const kindOf = (word: string) => word[0].toUpperCase() + word.slice(1);
const sandbox = useNode(() => ({ crds: WORDS.map((word) => crd(`api.${word}.test/v1`, kindOf(word))) }));
const PASSWORD = 'hunter2-in-a-log';

const failure = (within: string, error: string) =>
  JSON.stringify({
    level: 'error',
    msg: 'Reconciler error',
    controllerKind: 'Anvil',
    namespace: within,
    name: 'one',
    error,
  });

/** Each runs in its operator's Pod, and writes to only one stream, because a log does not keep the order between two. */
const SCRIPTS = {
  anvil: `while true; do
    echo '${failure('shop', `dial postgres://app:${PASSWORD}@db: the anvil is still hot`)}'
    echo '${failure('other', 'this is about a namesake')}'; sleep 1; done`,
  // Its last 2,000 lines are more than the limit on bytes, and the error is the newest of them.
  bellow: `yes "I0501 10:00:00.1 1 sync.go:9] $(printf 'busy %.0s' $(seq 200))" | head -n 2500
    echo 'E0501 10:00:00.1 1 sync.go:9] "Clean-up failed" err="the bellow has burst" bellow="shop/one"'; sleep inf`,
  chisel: `echo starting >&2; echo 'panic: the setting REGION is missing, token=${PASSWORD}' >&2; exit 2`,
  drill: 'echo level=info msg=started; sleep inf',
  easel: 'sleep inf',
};

async function stage(word: string) {
  const [group, name] = [`api.${word}.test`, `${word}-operator`];
  const labels = { app: name };
  const main = { name: 'manager', image: BUSYBOX_IMAGE, command: ['sh', '-c', SCRIPTS[word]] };
  const proxy = { name: 'auth-proxy', image: BUSYBOX_IMAGE, command: ['sleep', 'inf'] };
  // Nothing answers this probe, so the Pod is not ready even in the moment before it crashes.
  const readinessProbe = word === 'chisel' ? { tcpSocket: { port: 1 } } : undefined;
  const env = word === 'easel' ? [{ name: 'KEY', valueFrom: { secretKeyRef: { name: 'lost', key: 'key' } } }] : [];
  const containers = [...(word === 'anvil' ? [proxy] : []), { ...main, readinessProbe, env }];
  const template = {
    metadata: { labels },
    spec: { serviceAccountName: name, containers, terminationGracePeriodSeconds: 1 },
  };
  await deleting(
    sandbox,
    object(`${group}/v1`, kindOf(word), { namespace: 'shop', name: 'one', finalizers: [`${group}/cleanup`] }),
  );
  await sandbox.apply(
    ...accountWith('operators', name, [{ apiGroups: [group], resources: ['*'], verbs: ['*'] }]),
    object(
      'apps/v1',
      'Deployment',
      { namespace: 'operators', name },
      { spec: { selector: { matchLabels: labels }, template } },
    ),
  );
}

const causeIn = ({ findings }, word: string) => findings.find(({ object }) => object.kind === kindOf(word))?.causes[0];
let doctor;

beforeAll(async () => {
  await sandbox.apply(namespace('shop'), namespace('operators'));
  await Promise.all(WORDS.map(stage));
  for (const word of ['anvil', 'bellow', 'drill'])
    await sandbox.output('rollout', 'status', '--namespace=operators', `deployment/${word}-operator`, '--timeout=200s');
  const shows = (text: string, ...args: string[]) =>
    eventually(async () => expect(await sandbox.output('--namespace=operators', ...args)).toContain(text), {
      timeout: 120_000,
      interval: 1000,
    });
  await shows('has burst', 'logs', 'deployment/bellow-operator', '--tail=1');
  await shows('panic', 'logs', 'deployment/chisel-operator', '--previous');
  await shows('CreateContainerConfigError', 'get', 'pods');
  // The kubelet has no previous log for a moment at each restart.
  doctor = await eventually(
    async () => {
      const answer = await report(sandbox, ['doctor']);
      expect(causeIn(answer, 'chisel').message).toContain('panic');
      return answer;
    },
    { timeout: 120_000 },
  );
}, 600_000);

it("quotes the error about this object, from the controller's own container, with no credential", () => {
  const { message, remedy, controller } = causeIn(doctor, 'anvil');
  expect(controller.state).toBe('Running');
  expect(message.match(/The controller logged.*?hot"/g)).toEqual([
    expect.stringContaining('postgres://REDACTED@db: the anvil is still hot'),
  ]);
  expect(remedy).toContain('Fix the error.');
  expect(doctor.stdout).not.toMatch(new RegExp(`namesake|${PASSWORD}`));
});

it('reads the newest lines of a log that is over the limit', () => {
  expect(causeIn(doctor, 'bellow').message).toContain('"Clean-up failed: the bellow has burst"');
});

it('gives the exit code and the last lines of a controller that crashes', () => {
  const { message, controller } = causeIn(doctor, 'chisel');
  expect(controller.state).toBe('NotReady');
  expect(message).toMatch(
    /Container manager of Pod chisel-operator.*exit code 2 \(Error\).*"starting", then "panic: the setting REGION is missing/,
  );
});

it('gives the reason of a container that cannot start', () => {
  expect(causeIn(doctor, 'easel').message).toMatch(/CreateContainerConfigError.*secret "lost" not found/);
});

it('says that a log has nothing about the deletion, and does not speak of an error', async () => {
  const drill = causeIn(doctor, 'drill');
  expect(drill.message).toContain("There is nothing about this deletion in the controller's log.");
  expect(drill.remedy).not.toContain('error');
  await followRemedy(sandbox, 'FinalizerPending', drill);
});

it('says in one line that the log may not be read', async () => {
  const { kubeconfig } = await sandbox.serviceAccount([
    { apiGroups: ['*'], resources: ['*'], verbs: ['list'] },
    { apiGroups: ['api.anvil.test'], resources: ['*'], verbs: ['get'] },
  ]);
  const answer = await report(sandbox, ['explain', 'anvils/one', '-n', 'shop', '--kubeconfig', kubeconfig]);
  expect(causeIn(answer, 'anvil').evidence.filter(({ label }) => label === 'log')).toEqual([
    { label: 'log', text: "The controller's log was not read: you may not get pods/log in namespace operators." },
  ]);
});

it('is never read by a service, even with the right to', async () => {
  const { url } = await sandbox.startNats();
  const options = { services: ['watcher', 'namespace'], oneProcess: true, nats: url, config: { stuckAfter: '1s' } };
  await sandbox.withTenure(options, async (tenure) => {
    const status = await eventually(async () => {
      const answer = await tenure.status();
      return causeIn(answer, 'anvil') && causeIn(answer, 'chisel') ? answer : false;
    });
    expect(JSON.stringify(status)).not.toMatch(/still hot|REGION/);
  });
});
