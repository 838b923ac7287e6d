import { isAtLeast } from './server-version';

it.each([
  ['2.9.25', false],
  ['2.10.9', false],
  ['2.10.14', true],
  ['2.10.27', true],
  ['2.11.0-RC.1', true],
  ['3.0.0', true],
  ['', false],
])('says whether "%s" is at least 2.10.14', (version, expected) => {
  expect(isAtLeast(version, '2.10.14')).toBe(expected);
});
