import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { registry } from '@tenure/cli/registry';
import { commandsIn, ROOT } from '../support';

const ts = createRequire(import.meta.url)('typescript');

const textOf = (folder: string, wanted: (file: string) => boolean) =>
  readdirSync(`${ROOT}${folder}`, { recursive: true })
    .filter(wanted)
    .map((file) => readFileSync(`${ROOT}${folder}/${file}`, 'utf8'))
    .join('\n');

/** The reasons that a spec passes to `followRemedy` or `readRemedy`, outside comments, strings and skipped tests. */
function reasonsFollowedIn(source: string): string[] {
  const reasons: string[] = [];
  const visit = (node) => {
    if (ts.isCallExpression(node)) {
      const callee = node.expression.getText(file);
      if (/^(x(it|test|describe)|(it|test|describe)(\.concurrent)?\.(skip|todo|failing))\b/.test(callee)) return;
      const reason = callee === 'followRemedy' ? node.arguments[1] : callee === 'readRemedy' && node.arguments[0];
      if (reason && ts.isStringLiteralLike(reason)) reasons.push(reason.text);
    }
    ts.forEachChild(node, visit);
  };
  const file = ts.createSourceFile('spec.ts', source, ts.ScriptTarget.Latest);
  visit(file);
  return reasons;
}

it('has a test in `npm test` that follows the remedy of every reason', () => {
  const specs = textOf('e2e', (file) => /^(?!interop\/|operators\/).+\.spec\.ts$/.test(file));
  const followed = reasonsFollowedIn(specs);
  expect(registry.reasons.filter((reason) => !followed.includes(reason))).toEqual([]);
});

it('counts only the calls that run', () => {
  const source = `
    // await followRemedy(sandbox, 'InLineComment', finding);
    /* readRemedy('InBlockComment', finding, /x/); */
    const text = "readRemedy('InString', finding, /x/)";
    it.skip('is skipped', () => readRemedy('InSkippedTest', finding, /x/));
    it.concurrent.skip.each([1])('is skipped', () => readRemedy('InSkippedTable', finding, /x/));
    it('runs', () => followRemedy(sandbox, 'Followed', finding).then(() => readRemedy('Read', finding, /x/)));`;
  expect(reasonsFollowedIn(source)).toEqual(['Followed', 'Read']);
});

it.each(['services', 'libs', 'cli'])('suggests `kubectl edit` nowhere in %s', (folder) => {
  const source = textOf(folder, (file) => /(?<!\.spec)\.ts$/.test(file));
  expect(source.match(/kubectl(\(\s*'| )edit.*/g)).toBeNull();
});

it('finds each command in a remedy, and none of the words around it', () => {
  const remedy = `Look: kubectl get pods -l a.b/c=d. Then this: kubectl patch x/y -p '{"a": "b. C"}'. Or: tenure doctor --fix`;
  expect(commandsIn(remedy)).toEqual([
    'kubectl get pods -l a.b/c=d',
    `kubectl patch x/y -p '{"a": "b. C"}'`,
    'tenure doctor --fix',
  ]);
});
