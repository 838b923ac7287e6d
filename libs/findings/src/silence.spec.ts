import { isSilenced } from './silence';

it.each([
  ['data-*', 'data-1', true],
  ['DATA-*', 'data-1', true],
  ['volume/*-1', 'data-1', true],
  ['data', 'data-1', false],
  ['data.?', 'data-1', false],
  ['!other', 'data-1', false],
  ['!a*', '!ab', true],
  ['a\\*', 'a\\b', true],
  ['a\\*', 'a*', false],
])('pattern %s against name %s gives %s', (object, name, expected) => {
  const finding = { reason: 'Stuck', object: { kind: 'Volume', name } };
  expect(isSilenced(finding, [{ reason: 'Stuck', object }])).toBe(expected);
});
