import fc from 'fast-check';
import { CONNECTION_STRINGS, CREDENTIAL_PATTERNS } from './credential-patterns';
import { quote, withoutLogin } from './quote';

const base64 = (text: string) => Buffer.from(text).toString('base64');

/** Each has a place for a credential, and the words that must still be there. */
const MESSAGES = [
  ['dial postgres://admin:$@db.shop:5432/orders: refused', 'dial postgres://REDACTED@db.shop:5432/orders: refused'],
  ['Get "https://ci:$@git.test/a.git": EOF', 'Get "https://REDACTED@git.test": EOF'],
  ['redis://:$@cache:6379 is down', 'redis://REDACTED@cache:6379 is down'],
  ['mongodb+srv://app:$@a.test,b.test/db', 'mongodb+srv://REDACTED@a.test,b.test/db'],
  ['open root:$@tcp(db:3306)/shop failed', 'open root:REDACTED@tcp(db:3306)/shop failed'],
  ['bad proxy ci:$@proxy.test:3128', 'bad proxy ci:REDACTED@proxy.test:3128'],
  ['host=db user=app password=$ sslmode=require', 'host=db user=app password=REDACTED sslmode=require'],
  ['Server=db;Pwd=$;', 'Server=db;Pwd=REDACTED;'],
  ['AccountName=a;AccountKey=$', 'AccountName=a;AccountKey=REDACTED'],
  ['AWS_SECRET_ACCESS_KEY=$ is wrong', 'AWS_SECRET_ACCESS_KEY=REDACTED is wrong'],
  ['s3://bucket/key?X-Amz-Signature=$', 's3://bucket/key?X-Amz-Signature=REDACTED'],
  ['sent Bearer $, got 401', 'sent Bearer REDACTED, got 401'],
  ['map[Authorization:[Token $]]', 'map[Authorization:[Token REDACTED]]'],
  ['X-Api-Key: $', 'X-Api-Key: REDACTED'],
  ['Cookie: a=b; session=$ was sent', 'Cookie: REDACTED was sent'],
  ['body {"client_secret": "$", "scope": "all"}', 'body {"client_secret": "REDACTED", "scope": "all"}'],
  [String.raw`"{\"password\":\"$\",\"port\":1}"`, String.raw`"{\"password\":\"REDACTED\",\"port\":1}"`],
  ['{User:app Password:$ Port:1}', '{User:app Password:REDACTED Port:1}'],
  ['cannot log in: token: password: $', 'cannot log in: token: password: REDACTED'],
  ["CREATE ROLE app PASSWORD '$' failed", "CREATE ROLE app PASSWORD 'REDACTED' failed"],
  ["CREATE USER app IDENTIFIED BY '$'", "CREATE USER app IDENTIFIED BY 'REDACTED'"],
  ['spec.password: Invalid value: "$": too short', 'spec.password: Invalid value: "REDACTED": too short'],
  ['[{"name":"DB_PASS","value":"$"}]', '[{"name":"DB_PASS","value":"REDACTED"}]'],
  ['patch {"stringData":{"any":"$"},"kind":"Secret"}', 'patch {"stringData":{REDACTED},"kind":"Secret"}'],
  ['<Password>$</Password>', '<Password>REDACTED</Password>'],
  ['helm --password $ --debug: exit 1', 'helm --password REDACTED --debug: exit 1'],
  ['curl -u ci:$ failed', 'curl -u ci:REDACTED failed'],
  ['parse "amqp://ci:$": invalid port ":$" after host', 'parse "amqp://REDACTED": invalid port ":REDACTED" after host'],
  ['dial admin:$@db.shop.svc: refused', 'dial admin:REDACTED@db.shop.svc: refused'],
  ['open root:$@/shop', 'open root:REDACTED@/shop'],
  ['mysqldump -u root -p$ shop', 'mysqldump -u root -pREDACTED shop'],
  ['redis-cli -h cache -a $ ping', 'redis-cli -h cache -a REDACTED ping'],
  ['docker login -u ci -p $ failed', 'docker login -u ci -p REDACTED failed'],
  ['args ["--password","$"]', 'args ["--password","REDACTED"]'],
  ['password    = $', 'password    = REDACTED'],
  ['PASSWORD_DB=$', 'PASSWORD_DB=REDACTED'],
  ['SECRET_KEY_BASE=$', 'SECRET_KEY_BASE=REDACTED'],
  ['password: |\n  $', 'password: REDACTED\n  REDACTED'],
  ['{&quot;password&quot;:&quot;$&quot;}', '{&quot;password&quot;:&quot;REDACTED&quot;}'],
  ['Authorization: Splunk $', 'Authorization: Splunk REDACTED'],
  ['sent Bearer "$"', 'sent Bearer "REDACTED"'],
  ['- name: DB_PASSWORD\n  value: $', '- name: DB_PASSWORD\n  value: REDACTED'],
  ['{Name:API_TOKEN Value:$ ValueFrom:nil}', '{Name:API_TOKEN Value:REDACTED ValueFrom:nil}'],
  ['{"value":"$","name":"DB_PASS"}', '{"value":"REDACTED","name":"DB_PASS"}'],
  ['map[data:map[any:$] kind:Secret]', 'map[data:map[REDACTED] kind:Secret]'],
  ['stringData:\n  any: $\ntype: Opaque', 'stringData:\n  REDACTED\ntype: Opaque'],
  ['\x1b[36mpassword\x1b[0m=$', 'password=REDACTED'],
];

describe.each(['hunter2x', 'p@ss/w0rd#1', 'a&b;c,d=e:f9', 'pässwörd7'])('the credential %s', (secret) => {
  it.each(MESSAGES)('is taken out of %s', (message, expected) => {
    expect(quote(message.replaceAll('$', secret))).toBe(expected);
    expect(quote(expected)).toBe(expected);
  });
});

// These are put together here, so that no scanner takes this file for a leak.
it.each([
  ['a JSON Web Token', [base64('{"alg":"none"}'), base64('{"sub":"ci"}'), 'abc'].join('.').replaceAll('=', '')],
  ['an AWS key', `AKIA${'A1'.repeat(8)}`],
  ['a GitHub token', `ghp_${'a1'.repeat(18)}`],
  ['a Vault token', `hvs.${'a1'.repeat(12)}`],
  ['a private key', `-----BEGIN RSA PRIVATE ${'KEY'}-----\nabc\ndef\n-----END RSA PRIVATE KEY-----`],
  ['PEM in base64', base64('-----BEGIN anything')],
  ['a generated key of no known maker', 'q7Zt2LmXv9RbK4sWd8HyP3nC'],
])('takes out %s wherever it stands', (_, secret) => {
  expect(quote(`refused (${secret}), giving up`)).toBe('refused (REDACTED), giving up');
});

it.each([
  [`sent Basic ${base64('ci:pw')}`, 'sent Basic REDACTED'],
  ['clone ssh://sometoken@git.test/a', 'clone ssh://REDACTED@git.test/a'],
  ['to=amqp%3A%2F%2Fci%3Apw%40mq', 'to=amqp%3A%2F%2FREDACTED%40mq'],
  ['jdbc:oracle:thin:scott/tiger@//db/shop', 'jdbc:oracle:thin:REDACTED@//db/shop'],
  [`refused shop_${'0a'.repeat(16)}`, 'refused shop_REDACTED'],
  ['dial postgres://ci:two words@db/shop', 'dial postgres://REDACTED@db/shop'],
  ['GET /v1/zones?key=abc&page=2', 'GET /v1/zones?key=REDACTED&page=2'],
  [String.raw`{"url":"https:\/\/hooks.test\/T1\/abc"}`, String.raw`{"url":"https:\/\/hooks.test"}`],
  ['password: swordfish', 'password: REDACTED'],
  ['login with password hunter2 failed', 'login with password REDACTED failed'],
  [String.raw`password="two \" words" user=ci`, 'password="REDACTED" user=ci'],
  ['Pwd={two words};Port=1', 'Pwd=REDACTED;Port=1'],
  ['Post "https://hooks.test/T1/abc?x=y": EOF', 'Post "https://hooks.test": EOF'],
  ['Post "https://hooks.test?k=abc": EOF', 'Post "https://hooks.test": EOF'],
  ['the controller cut this: {"token":"abc de', 'the controller cut this: {"token":"REDACTED'],
  [`and this: -----BEGIN PRIVATE ${'KEY'}-----\nabc`, 'and this: REDACTED'],
])('quotes %s as %s', (message, expected) => expect(quote(message)).toBe(expected));

it.each([
  'BucketNotEmpty: the bucket still has objects in it',
  'VolumeIsInUseByOnePod',
  '\x1b[31mfailed\x1b[0m',
  'failed to refresh token: invalid_grant',
  'failed to retrieve credentials: AADSTS700016: Application not found',
  'failed to reset password: pq: role "app" does not exist',
  'unable to rotate password: rpc error: code = Unavailable',
  'missing bearer credentials',
  'User "entra:bob2@example.com" cannot list resource "pods"',
  'cannot clone ssh://git@git.test/shop',
  'serviceAccount:ci-1@shop.iam.gserviceaccount.com lacks a role',
  'PASSWORD_FILE=/etc/db/password is empty',
  'mysql is down, and mkdir -p /data failed',
  'secret "db-password" not found',
  'cannot read secret: shop/db-1',
  'secret: "db-1" not found',
  "couldn't find key password in Secret shop/db, secretName=db-1",
  'failed to get token: oauth2: cannot fetch token: 401 Unauthorized',
  'failed to refresh credentials: NoCredentialProviders: no valid providers in chain',
  'invalid bearer token, and basic authentication is off',
  'password authentication failed for user "app"',
  "Access denied for user 'app'@'10.0.0.1' (using password: YES)",
  'User "system:serviceaccount:my-secret:default" cannot get resource "secrets"',
  'User "oidc:alice@example.com" cannot list resource "pods"',
  'failed calling webhook "vault-token": failed to call webhook: context deadline exceeded',
  'arn:aws:secretsmanager:eu-west-1:123456789012:secret:prod/db-AbCdEf is scheduled for deletion',
  `pull oci://registry.test:5000/app:1.2@sha256:${'0a'.repeat(32)}`,
  'InvalidDBClusterStateFault: vol-0a1b2c3d4e5f67890, request 6f1c2a9e-7b3d-4e5f-8a9b-0c1d2e3f4a5b',
  '/subscriptions/6f1c2a9e-7b3d-4e5f-8a9b-0c1d2e3f4a5b/resourceGroups/MC_shop/providers/Microsoft.Network/publicIPAddresses/a1',
  'finalizers.s3.services.k8s.aws/Bucket in 1 resource instances',
])('leaves %s as it is', (message) => expect(quote(message)).toBe(message));

it('shows no part of a credential, wherever the text is cut', () => {
  // A long URL shrinks to its host, which brings the end of the searched text into view.
  const padding = fc.oneof(
    fc.integer({ min: 520, max: 600 }).map((length) => 'x'.repeat(length)),
    fc.integer({ min: 4000, max: 4096 }).map((length) => 'https://a.test/'.padEnd(length, 'x')),
  );
  const property = fc.property(padding, fc.constantFrom(...MESSAGES), (before, [message]) => {
    expect(quote(`${before} ${message.replaceAll('$', 'ЖЖЖЖЖЖЖЖЖЖЖ1')}`)).not.toContain('Ж');
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

it('marks a text that it has cut', () => {
  expect(quote('word '.repeat(200))).toBe(`${'word '.repeat(120)}…`);
  expect(quote(`https://a.test/${'b'.repeat(4000)} ${'c'.repeat(100)}`)).toBe('https://a.test…');
});

it("takes a token out of the query of a resource's address", () =>
  expect(withoutLogin('https://git.test/a?private_token=abc&ref=main')).toBe(
    'https://git.test/a?private_token=REDACTED&ref=main',
  ));

it("takes only the login out of a resource's address", () => {
  expect(withoutLogin('https://ci:pw@git.test/q7Zt2LmXv9RbK4sWd8HyP3nC')).toBe(
    'https://REDACTED@git.test/q7Zt2LmXv9RbK4sWd8HyP3nC',
  );
});

it.each([
  ["connect(auth=('admin', 'hunter2x')) failed", 'hunter2x'],
  ["bad {'data': {'db': 'aHVudGVyMg=='}, 'kind': 'Secret'}", 'aHVudGVyMg'],
  ['bad Secret(apiVersion=v1, data={db=aHVudGVyMg==})', 'aHVudGVyMg'],
  ['bad password: [104 117 110 116]', '117'],
])('redacts what a log has in %s', (line, credential) => {
  expect(quote(line)).not.toContain(credential);
  expect(quote(line)).toContain('REDACTED');
});

it('searches with the patterns themselves, because V8 would compile copies of them again and again', () => {
  const searched = new Set();
  const patterns = [...CREDENTIAL_PATTERNS, ...CONNECTION_STRINGS].map(({ regex }) => regex);
  for (const regex of patterns) regex.exec = (text) => (searched.add(regex), RegExp.prototype.exec.call(regex, text));
  withoutLogin(quote('the object has been modified'));
  for (const regex of patterns) delete regex.exec;
  expect(searched.size).toBe(patterns.length);
});
