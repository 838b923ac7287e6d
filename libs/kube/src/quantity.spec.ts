import fc from 'fast-check';
import { formatQuantity, parseQuantity, sameQuantity } from './quantity';

const seeded = { seed: 7, numRuns: 500 };
const LARGEST = 2n ** 63n - 1n;

/** Each suffix as a fraction of whole numbers, so that the expected values owe nothing to the code under test. */
const UNITS: [string, bigint, bigint][] = [
  ...[...'num'].map((suffix, at) => [suffix, 1n, 1000n ** BigInt(3 - at)]),
  ...['', ...'kMGTPE'].map((suffix, at) => [suffix, 1000n ** BigInt(at), 1n]),
  ...[...'KMGTPE'].map((suffix, at) => [`${suffix}i`, 1024n ** BigInt(at + 1), 1n]),
  ...[0, 1, 3, 11].flatMap((power) => [
    [`e${power}`, 10n ** BigInt(power), 1n],
    [`E+${power}`, 10n ** BigInt(power), 1n],
    [`e-${power}`, 1n, 10n ** BigInt(power)],
  ]),
];

const quantity = fc
  .tuple(
    fc.constantFrom('', '+'),
    fc.stringMatching(/^\d{1,7}$/),
    fc.stringMatching(/^\d{0,6}$/),
    fc.constantFrom(...UNITS),
  )
  .map(([sign, whole, fraction, [suffix, times, over]]) => {
    const [top, bottom] = [BigInt(whole + fraction) * times * 1000n, over * 10n ** BigInt(fraction.length)];
    return { text: `${sign}${whole}${fraction && `.${fraction}`}${suffix}`, milli: (top + bottom - 1n) / bottom };
  })
  .filter(({ milli }) => milli <= LARGEST * 1000n);

const milliOf = (text) => BigInt(parseQuantity(text).times(1000).toFixed());

it.each([
  ['100m', '0.1'],
  ['1.5Gi', '1610612736'],
  ['1e3', '1000'],
  ['300M', '300000000'],
  ['1E', '1000000000000000000'],
  ['1E2', '100'],
  ['.5', '0.5'],
  ['5.', '5'],
  ['1n', '0.001'],
  ['9007199254740993', '9007199254740993'],
  ['100Ei', '9223372036854775807'],
])('reads %s as %s', (text, value) => expect(parseQuantity(text).toFixed()).toBe(value));

it.each(
  ['', 'Gi', '1 Gi', '1gi', '1K', '1e', '1e1.5', '+-1', '0x10', '10E', '1e999999999', '1'.repeat(1e6)].map((text) => [
    text.slice(0, 20),
    text,
  ]),
)('refuses "%s"', (_, text) => expect(parseQuantity(text)).toBeUndefined());

it('reads every spelling exactly, rounded up to a thousandth', () => {
  fc.assert(
    fc.property(quantity, ({ text, milli }) => milliOf(text) === milli),
    seeded,
  );
});

it('loses nothing in a sum that is written out in any style', () => {
  fc.assert(
    fc.property(quantity, quantity, (a, b) => {
      fc.pre(a.milli + b.milli <= LARGEST * 1000n);
      const sum = parseQuantity(a.text).plus(parseQuantity(b.text));
      return milliOf(formatQuantity(sum, b.text)) === a.milli + b.milli;
    }),
    seeded,
  );
});

it.each([
  ['1.5Gi', '1Gi', '1536Mi'],
  ['2048Mi', '1Gi', '2Gi'],
  ['300M', '1Gi', '300000000'],
  ['100m', '1Gi', '100m'],
  ['1.5', '2', '1500m'],
  ['1e3', '10', '1k'],
  ['0Gi', '1Gi', '0'],
])('writes %s, in the style of %s, as %s', (text, like, written) => {
  expect(formatQuantity(parseQuantity(text), like)).toBe(written);
});

it('compares by value', () => {
  expect([sameQuantity('1.5Gi', '1536Mi'), sameQuantity('1G', '1Gi'), sameQuantity('a', 'b')]).toEqual([
    true,
    false,
    false,
  ]);
});

it('either refuses any text, or reads a value that it can write back', () => {
  let read = 0;
  const unit = fc.constantFrom(...'0123456789', ...'0123456789', ...'.+-eEimkKMG ', '\n');
  const property = fc.property(fc.string({ unit, maxLength: 8 }), (text) => {
    const value = parseQuantity(text);
    if (value === undefined) return;
    read++;
    expect(parseQuantity(formatQuantity(value, text)).toFixed()).toBe(value.toFixed());
  });
  fc.assert(property, { ...seeded, numRuns: 3000 });
  expect(read).toBeGreaterThan(300);
});
