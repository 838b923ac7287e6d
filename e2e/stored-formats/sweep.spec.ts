import { readFileSync } from 'node:fs';
import { parseRecord } from '@tenure/deletion';

it("reads a sweep's record of format 1 whole", () => {
  const text = readFileSync(new URL('sweep-v1.json', import.meta.url), 'utf8');
  expect(parseRecord(text)).toEqual(JSON.parse(text));
});
