// The kinds that the watcher follows for the ledger, as the chart needs them in order to grant rights.
import { readdirSync, readFileSync } from 'node:fs';
import { Catalogue, isFollowed } from '@tenure/deletion';

export function shippedEntries(root: string) {
  const folder = `${root}/libs/deletion/src/catalogue/entries`;
  return readdirSync(folder)
    .filter((name) => name.endsWith('.json'))
    .flatMap((name) => JSON.parse(readFileSync(`${folder}/${name}`, 'utf8')));
}

/** A kind that matches a pattern of the catalogue, such as `*.azure.com` or `category:managed`. */
function exampleOf(pattern: string) {
  const category = /^category:(.*)/.exec(pattern)?.[1];
  const [plural = '', ...group] = (category ? '*.example.com' : pattern).replaceAll('*', 'examples').split('.');
  const apiVersion = group.length > 0 ? `${group.join('.')}/v1` : 'v1';
  return { apiVersion, kind: 'Example', plural, namespaced: true, categories: category ? [category] : [] };
}

export function followedPatterns(root: string): string[] {
  const catalogue = new Catalogue();
  const patterns = shippedEntries(root).flatMap(({ foundOn, resources = [] }): string[] => foundOn ?? resources);
  return [...new Set(patterns)].filter((pattern) => isFollowed(catalogue, exampleOf(pattern))).sort();
}
