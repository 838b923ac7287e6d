import { unlisted, withoutAnnotations } from '@tenure/controller';
import { qualifiedPlural, type KubeObject, type ListOptions, type Resource } from '@tenure/kube';
import { ROLE_TYPES } from '../controllers/read-grants';
import { Evidence, type Listed } from '../read/evidence';

const trimmed = ({ metadata, ...rest }: KubeObject): KubeObject[] => [
  { ...rest, metadata: { ...metadata, annotations: undefined, managedFields: undefined } },
];

/**
 * For searches for the controllers of many kinds. Each search would list the Roles for its own kind, and here they share
 * one list. A search that cannot read something only answers Unknown, so this also records the lists that fail.
 * `doctor` lists the metadata of every kind too, so those lists and the search's lists answer for each other.
 */
export class SearchEvidence extends Evidence {
  override async collect<T>(
    purpose: string,
    target: Resource,
    options: ListOptions,
    pick: (object: KubeObject) => T[],
  ): Promise<Listed<T>> {
    const listed =
      target === ROLE_TYPES.Role
        ? await this.pickRoles(purpose, target, options, pick)
        : await super.collect(purpose, target, options, pick);
    if ('error' in listed && !listed.error.is('KindMissing')) {
      const entry = unlisted(target, options.namespace, listed.error);
      if (!this.unchecked.some(({ what }) => what === entry.what)) this.unchecked.push(entry);
    }
    return listed;
  }

  protected override async *pages(target: Resource, options: ListOptions): AsyncGenerator<{ items: KubeObject[] }> {
    const { lists, policy } = this.context;
    const { metadataOnly, namespace, labelSelector, fieldSelector } = options;
    const isEveryObject = !namespace && !labelSelector && !fieldSelector;
    if (isEveryObject && metadataOnly) {
      yield { items: await lists.list(target, { metadataOnly, maxAgeMs: this.maxAgeMs }) };
      return;
    }
    const isWanted = isEveryObject && policy.listsClusterWide && !lists.hasMetadata(target);
    const lent: KubeObject[] | undefined = isWanted ? [] : undefined;
    for await (const page of super.pages(target, options)) {
      for (const { metadata } of page.items) lent?.push(withoutAnnotations({ metadata }));
      yield page;
    }
    if (lent) lists.offerMetadata(target, lent);
  }

  private pickRoles<T>(
    purpose: string,
    target: Resource,
    options: ListOptions,
    pick: (object: KubeObject) => T[],
  ): Promise<Listed<T>> {
    const key = `picked ${purpose} ${qualifiedPlural(target)} ${JSON.stringify(options)}`;
    return this.context.lists.once(key, this.maxAgeMs, async () => {
      const all = await super.collect('all roles', target, options, trimmed);
      return 'objects' in all ? { objects: all.objects.flatMap(pick) } : all;
    });
  }
}
