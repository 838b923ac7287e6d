const numbersOf = (version: string): number[] => version.split('.', 3).map((part) => parseInt(part));

/** Compares major, minor and patch. A suffix such as `-RC.1` does not count. */
export function isAtLeast(version: string, least: string): boolean {
  const have = numbersOf(version);
  const differences = numbersOf(least).map((wanted, place) => (have[place] ?? 0) - wanted);
  return (differences.find((difference) => difference !== 0) ?? 0) >= 0;
}
