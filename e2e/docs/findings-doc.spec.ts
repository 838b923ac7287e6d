import { readFileSync } from 'node:fs';
import { registry } from '@tenure/cli/registry';

const manual = readFileSync(new URL('../../docs/findings.md', import.meta.url), 'utf8');
const sections = new Map(
  [...manual.matchAll(/^### (\w+)\n([^]*?)(?=^#|(?![^]))/gm)].map(([, reason, text]) => [reason, text]),
);

it('docs/findings.md has a section for every reason, and for no other', () => {
  expect([...sections.keys()].sort()).toEqual(registry.reasons.toSorted());
});

it('each section says what the reason means, and then what to do next', () => {
  const incomplete = [...sections].filter(([, text]) => !/^\s*[^\s*].{20,}\n\*\*Next:\*\* \S/s.test(text));
  expect(incomplete).toEqual([]);
});
