import type { Applied } from '@tenure/sandbox';

const TERM = /^(!?)([^\s!=]+)\s*(?:(==|=|!=)\s*(\S*)|\s(in|notin)\s*\((.*)\))?$/;

function matches(selector: string | undefined, valueOf: (key: string) => string | undefined) {
  // Commas between brackets belong to one term.
  return (selector?.match(/(?:\([^)]*\)|[^,])+/g) ?? []).every((term) => {
    const parts = TERM.exec(term.trim());
    if (!parts) throw new Error(`the model cannot read the selector ${selector}`);
    const [, not, key, comparison, wanted, setOperator, set] = parts;
    const value = valueOf(key);
    if (comparison) return (value === wanted) === (comparison !== '!=');
    if (setOperator) return set.split(',').some((each) => each.trim() === value) === (setOperator === 'in');
    return (value === undefined) === (not === '!');
  });
}

export const isSelected = (object: Applied, labelSelector?: string, fieldSelector?: string) =>
  matches(labelSelector, (key) => object.metadata.labels?.[key]) &&
  matches(fieldSelector, (path) => String(path.split('.').reduce((value, key) => value?.[key], object) ?? ''));
