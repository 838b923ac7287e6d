import { readdirSync, readFileSync } from 'node:fs';
import { registry } from '@tenure/cli/registry';
import { commandsIn, ROOT } from '../support';

const textOf = (folder: string, wanted: (file: string) => boolean) =>
  readdirSync(`${ROOT}${folder}`, { recursive: true })
    .filter(wanted)
    .map((file) => readFileSync(`${ROOT}${folder}/${file}`, 'utf8'))
    .join('\n');

it('has a test in `npm test` that follows the remedy of every reason', () => {
  const specs = textOf('e2e', (file) => /^(?!interop\/|operators\/).+\.spec\.ts$/.test(file));
  const followed = [...specs.matchAll(/(?:followRemedy\(\s*\w+,|readRemedy\()\s*'(\w+)'/g)].map(([, reason]) => reason);
  expect(registry.reasons.filter((reason) => !followed.includes(reason))).toEqual([]);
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
