import { qualifiedPlural, type ObjectId, type Resource } from '@tenure/kube';
import { command } from '@tenure/text';

/** `kubectl VERB TYPE/NAME [-n NAMESPACE] …`. The name follows its type, so it can never be taken for a flag. */
export function kubectl(
  verb: string,
  resource: Pick<Resource, 'apiVersion' | 'plural'>,
  { name, namespace }: ObjectId,
  ...rest: string[]
): string {
  return command(
    'kubectl',
    verb,
    `${qualifiedPlural(resource)}/${name}`,
    ...(namespace ? ['-n', namespace] : []),
    ...rest,
  );
}
