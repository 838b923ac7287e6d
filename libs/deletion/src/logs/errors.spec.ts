import fc from 'fast-check';
import { entriesIn } from './entries';
import { quoteEntry, saidAbout } from './errors';

const bucket = (name = 'media', namespace = 'pr-1') => ({
  type: { apiVersion: 'store.test/v1', kind: 'Bucket', plural: 'buckets', namespaced: true },
  object: {
    metadata: {
      name,
      namespace,
      uid: 'u-77',
      creationTimestamp: '2026-05-01T09:00:00Z',
      deletionTimestamp: '2026-05-01T10:00:00Z',
    },
  },
});

function said(lines: string[], item = bucket(), at = '2026-05-01T10:00:05.123456789Z') {
  const found = saidAbout(entriesIn(lines.map((line) => `${at} ${line}\n`).join('')), item);
  return found && [found.about, ...found.entries.map(quoteEntry)];
}

const request = (namespace: string, name: string, error: string, kind = 'Bucket') =>
  JSON.stringify({
    level: 'error',
    msg: 'Reconciler error',
    controllerKind: kind,
    [kind]: { name, namespace },
    namespace,
    name,
    error,
  });

/** Each format has an error about the Bucket `media` in the given namespace. */
const FORMATS: Record<string, [(namespace: string) => string[], string]> = {
  "zap's JSON": [(namespace) => [request(namespace, 'media', 'bucket is not empty')], 'bucket is not empty'],
  "zap's console format, with a stack": [
    (namespace) => [
      `2026-05-01T10:00:05Z\tERROR\tReconciler error\t{"controllerKind": "Bucket", "namespace": "${namespace}", "name": "media", "error": "denied"}`,
      'sigs.k8s.io/controller-runtime/pkg/internal/controller.(*Controller[...]).reconcileHandler',
      '\t/go/pkg/mod/controller.go:316',
    ],
    'denied',
  ],
  'structured klog': [
    (namespace) => [
      `E0501 10:00:05.1       1 sync.go:9] "Cannot empty" err="code \\"403\\"" bucket="${namespace}/media"`,
    ],
    'Cannot empty: code "403"',
  ],
  'klog with a value of several lines': [
    (namespace) => [
      'E0501 10:00:05.1       1 controller.go:316] "Reconciler error" err=<',
      '\tfirst reason',
      '\tsecond reason',
      ` > controllerKind="Bucket" namespace="${namespace}" name="media"`,
    ],
    'first reason second reason',
  ],
  'plain klog': [
    (namespace) => [`W0501 10:00:05.1 1 sync.go:9] error syncing '${namespace}/media': busy`],
    "error syncing 'pr-1/media': busy",
  ],
  "klog's JSON, which has no level": [
    (namespace) => [`{"ts":1.5,"msg":"Sync","bucket":{"name":"media","namespace":"${namespace}"},"err":"locked"}`],
    'Sync: locked',
  ],
  logfmt: [
    (namespace) => [`time="x" level=error msg="cannot delete" error="locked" namespace=${namespace} bucket=media`],
    'cannot delete: locked',
  ],
  'pino, with its own name': [
    (namespace) => [
      `{"level":50,"name":"operator","key":"${namespace}/media","err":{"message":"locked"},"msg":"failed"}`,
    ],
    'failed: locked',
  ],
  'a Python traceback': [
    (namespace) => [
      `[2026-05-01 10:00:05,1] kopf.objects [ERROR   ] [${namespace}/media] Handler failed.`,
      'Traceback (most recent call last):',
      '  File "op.py", line 9, in delete',
      "KeyError: 'region'",
    ],
    "[pr-1/media] Handler failed.: KeyError: 'region'",
  ],
  'a Java stack trace': [
    (namespace) => [
      `2026-05-01 10:00:05 ERROR Clean-up of ResourceID{name='media', namespace='${namespace}'} failed`,
      'io.acme.OperatorException: wrapped',
      '\tat io.acme.Main.run(Main.java:9)',
      'Caused by: java.net.ConnectException: Connection refused',
      '\t... 9 more',
    ],
    "Clean-up of ResourceID{name='media', namespace='pr-1'} failed: java.net.ConnectException: Connection refused",
  ],
  "kube-rs's text": [
    (namespace) => [`2026-05-01T10:00:05Z  WARN reconcile{object.ref=Bucket.v1.store.test/media.${namespace}}: failed`],
    'reconcile{object.ref=Bucket.v1.store.test/media.pr-1}: failed',
  ],
  "Python's JSON, with a traceback": [
    (namespace) => [
      JSON.stringify({
        severity: 'error',
        message: 'Failed',
        object: { name: 'media', namespace },
        exc_info: 'Traceback:\n  File "a.py"\npg.errors.InUse: busy',
      }),
    ],
    'Failed: pg.errors.InUse: busy',
  ],
  "Ansible's output": [
    (namespace) => [
      request(
        namespace,
        'media',
        `${'TASK [one]\nok: [localhost]\n'.repeat(99)}fatal: [localhost]: FAILED! no disk\nPLAY RECAP`,
      ),
    ],
    'fatal: [localhost]: FAILED! no disk',
  ],
  'text in colour, with no level': [
    (namespace) => [`\x1b[31mcould not delete ${namespace}/media\x1b[0m`],
    'could not delete pr-1/media',
  ],
};

it.each(Object.entries(FORMATS))('quotes an error in %s, and none about a namesake', (_, [lines, words]) => {
  expect(said([...lines('pr-1'), ...lines('pr-11')])).toEqual(['errors', words]);
  expect(said([...lines('pr-11'), ...lines('old-pr-1')])).toBeUndefined();
});

it.each([
  ['a longer name', 'ERROR pr-1/media-2 is busy'],
  ['another kind of the same name', request('pr-1', 'media', 'busy', 'Queue')],
  ['another object, whose message has the name', 'level=error msg="media call failed" name=billing namespace=pr-1'],
  ['another object, in plain text', 'ERROR [pr-1/billing] role "media" is missing'],
  [
    'another kind, in an older format',
    '{"level":"error","msg":"busy","reconciler kind":"Queue","name":"media","namespace":"pr-1"}',
  ],
  [
    "another group's kind",
    '{"level":"error","msg":"busy","controllerGroup":"b.test","controllerKind":"Bucket","name":"media","namespace":"pr-1"}',
  ],
  ['another object, whose error has the name', request('pr-1', 'backup', 'secret "media" not found')],
])('quotes no error about %s', (_, line) => expect(said([line])).toBeUndefined());

it('does not take the namespace for an object that is named like it', () => {
  const lines = ['ERROR shop/other is busy', 'level=error msg=busy namespace=shop bucket=other'];
  expect(said(lines, bucket('shop', 'shop'))).toBeUndefined();
  expect(said([...lines, 'ERROR shop/shop is full'], bucket('shop', 'shop'))).toEqual(['errors', 'shop/shop is full']);
});

it('keeps the last three distinct errors, and counts retries as one', () => {
  const errors = ['one', 'two', 'three', 'four (request 1f)', 'four (request 2e)', 'two'];
  expect(said(errors.map((each) => request('pr-1', 'media', each)))).toEqual([
    'errors',
    'three',
    'four (request 2e)',
    'two',
  ]);
});

it('prefers an error to later warnings, and says when the controller has moved on', () => {
  const lines = [
    'ERROR pr-1/media is locked',
    'WARN pr-1/media retries',
    'INFO pr-1/media done',
    'INFO pr-1/media is half empty',
  ];
  const upTo = (count: number) =>
    saidAbout(
      entriesIn(
        lines
          .slice(0, count)
          .map((line, at) => `2026-05-01T10:00:0${at < 3 ? 5 : 9}Z ${line}`)
          .join('\n'),
      ),
      bucket(),
    );
  expect(upTo(3)).toMatchObject({ entries: [{ message: 'pr-1/media is locked' }], since: undefined });
  expect(upTo(4).since.message).toBe('pr-1/media is half empty');
});

it('does not take a namespace for the cluster-wide object of that name', () => {
  const item = bucket('default');
  delete item.object.metadata.namespace;
  expect([said(['ERROR default/web is busy'], item), said(['ERROR bucket "default" is busy'], item)?.[0]]).toEqual([
    undefined,
    'errors',
  ]);
});

it('leaves out what was logged before the deletion', () => {
  expect(said([request('pr-1', 'media', 'busy')], bucket(), '2026-05-01T09:30:00Z')).toBeUndefined();
});

it('falls back to a namesake, the last line about the object, or an error that stops everything', () => {
  const waits = 'INFO pr-1/media waits for its replicas';
  const broken = 'E0501 10:00:05.1 1 reflector.go:9] Failed to watch *v1.Secret: forbidden';
  expect(said([broken, waits, 'ERROR bucket media is busy'])).toEqual(['namesakes', 'bucket media is busy']);
  expect(said([broken, waits])).toEqual(['last', 'pr-1/media waits for its replicas']);
  expect(said([broken])).toEqual(['general', 'Failed to watch *v1.Secret: forbidden']);
});

it('quotes no other field, no credential, and no line of a key', () => {
  const lines = [
    JSON.stringify({
      level: 'error',
      msg: 'dial postgres://app:hunter2x@db',
      key: 'pr-1/media',
      spec: { pin: 'hunter2x' },
    }),
    JSON.stringify({
      level: 'error',
      msg: 'bad reply',
      key: 'pr-1/media',
      error: JSON.stringify({ password: 'hunter2x' }),
    }),
    ...['-----BEGIN PRIVATE KEY-----', 'hunter2x'.repeat(8), 'hunter2x==', '-----END PRIVATE KEY-----'],
  ];
  const quoted = entriesIn(lines.join('\n')).map(quoteEntry);
  expect(quoted).toHaveLength(2);
  expect(quoted.join()).not.toContain('hunter2x');
});

it('keeps the message of a Go panic as the last entry', () => {
  const panic = [
    'panic: runtime error: nil map',
    '[signal SIGSEGV]',
    '',
    'goroutine 9 [running]:',
    'main.(*R).Reconcile(0xc0, {0x1, 0x2})',
    '\t/src/r.go:9 +0x1d',
    'created by main.run in goroutine 1',
  ];
  expect(entriesIn(panic.join('\n')).map(quoteEntry)).toEqual(['panic: runtime error: nil map']);
});

it('reads any text, however long its runs', () => {
  const part = fc.constantFrom(
    'a',
    '.',
    '/',
    '"',
    '\\',
    '=',
    ' ',
    '\t',
    '\n',
    '{',
    '(',
    'level=',
    'E0501 1 1 a] ',
    'media',
    'Error',
  );
  const text = fc.array(fc.tuple(fc.array(part, { maxLength: 3 }), fc.constantFrom(1, 1, 4000)), { maxLength: 6 });
  fc.assert(
    fc.property(text, (runs) => {
      const found = said([runs.map(([parts, times]) => parts.join('').repeat(times)).join('')]) ?? [];
      return found.every((each) => each.length <= 601);
    }),
    { seed: 1, numRuns: 100 },
  );
});
