import { messageOf } from '@tenure/errors';
import { Namespaces, Tenants } from '@tenure/events';
import { qualifiedPlural, type KubeObject, type KubeReader, type Resource } from '@tenure/kube';
import { REFUSING_CAPSULE } from '@tenure/deletion';
import { command, someOf } from '@tenure/text';

const HARM = `Once the Tenant is gone, the garbage collector deletes its namespaces, with all that is in them. ${REFUSING_CAPSULE} refuses that, and they stay stuck until a Tenant of this name is made again.`;

/** Warns of what releasing a Tenant does to the namespaces that it still owns. Empty for any other object. */
export async function tenantWarning(api: KubeReader, kind: Resource, { metadata }: KubeObject): Promise<string[]> {
  if (qualifiedPlural(kind) !== qualifiedPlural(Tenants)) return [];
  try {
    const names = (await api.list(Namespaces, { metadataOnly: true }))
      .map((raw) => Namespaces.project(raw))
      .filter(({ tenantOwners }) => tenantOwners.some(({ name }) => name === metadata.name))
      .map(({ name }) => name);
    const [first] = names;
    if (first === undefined) return [];
    return [
      `Warning: this Tenant still has namespaces: ${someOf(names)}. ${HARM}`,
      `Wait until they are deleted, and Capsule then removes its finalizer itself. See what holds one of them: ${command('tenure', 'explain', first)}`,
    ];
  } catch (error) {
    return [`Warning: this Tenant may still have namespaces (${messageOf(error)}). ${HARM}`];
  }
}
