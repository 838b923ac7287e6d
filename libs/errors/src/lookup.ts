import { classify, type TenureError } from './taxonomy';

/** The answer to "is it there?". A refusal, a timeout or an unsynced cache is `unknown`, never `absent`. */
export type Lookup<T> = { state: 'found'; value: T } | { state: 'absent' } | { state: 'unknown'; error: TenureError };

export const found = <T>(value: T): Lookup<T> => ({ state: 'found', value });
export const absent: Lookup<never> = { state: 'absent' };
export const unknown = (error: TenureError): Lookup<never> => ({ state: 'unknown', error });

/** The value, or `undefined` when it is certainly absent. Throws when that is not known. */
export function known<T>(lookup: Lookup<T>): T | undefined {
  if (lookup.state === 'unknown') throw lookup.error;
  return lookup.state === 'found' ? lookup.value : undefined;
}

/** Converts a read into a lookup. Only a Gone error means absent. */
export async function lookUp<T>(read: Promise<T>): Promise<Lookup<T>> {
  try {
    return found(await read);
  } catch (thrown) {
    const error = classify(thrown);
    return error.errorClass === 'Gone' ? absent : unknown(error);
  }
}
