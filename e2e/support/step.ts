/** Runs one part of a test that is a sequence. A failure names the step. */
export async function step(name: string, action: () => unknown) {
  try {
    await action();
  } catch (cause) {
    throw new Error(`Step "${name}" failed: ${cause.message}`, { cause });
  }
}
