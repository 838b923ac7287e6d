import { execFileSync } from 'node:child_process';
import { printable, printableJson } from './printable';
import { shellQuote } from './words';

const COMMANDS = [
  '##[error]x',
  'a ##vso[task.setvariable variable=a]x',
  "##teamcity[buildStatus text='x']",
  '###[##[group]',
  '::add-mask::x',
  '  ::error::x',
  'a\n::error::x',
  '\x1b[0Ksection_start:1:x\r',
];
const OBEYED = /##\w*\[|^\s*::|\r/m;

it.each(COMMANDS)('breaks up %j, so that no CI runner obeys it', (text) => {
  expect(text).toMatch(OBEYED);
  expect(printable(text)).not.toMatch(OBEYED);
  expect(printable(printable(text))).toBe(printable(text));
});

it.each(COMMANDS)('keeps the value of %j in JSON and in a shell word', (text) => {
  const json = printableJson(JSON.stringify({ [text]: [text] }, undefined, 2));
  const line = `printf %s ${shellQuote(text)}`;
  expect(`${json}\n${line}`).not.toMatch(OBEYED);
  expect(JSON.parse(json)).toEqual({ [text]: [text] });
  expect(execFileSync('bash', ['-c', line], { encoding: 'utf8' })).toBe(text);
});

it.each(['items[0] ## note', 'dial [::1]:443', 'arn:aws:s3:::bucket'])('leaves %s as it is', (text) => {
  expect(printable(text)).toBe(text);
});
