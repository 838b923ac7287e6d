// What a finding or a cause says. Rules supply these facts, and only a renderer lays them out.
import { cut, sentences } from '@tenure/text';
import * as z from 'zod';

export const TITLE_LIMIT = 100;
const TEXT_LIMIT = 8000;

/** What a step does, safest first. It only `reads`, or `repairs` the fault, or `leaves` something behind, or `destroys`. */
export const EFFECTS = ['reads', 'repairs', 'leaves', 'destroys'] as const;

export const stepSchema = z.object({
  /** Whole sentences, with no command in them. A condition or a warning belongs here, so that it is read first. */
  text: z.string(),
  /** One line for a shell. */
  command: z.string().optional(),
  effect: z.enum(EFFECTS),
});
export type NextStep = z.infer<typeof stepSchema>;

export const factSchema = z.object({
  /** One or two words in lower case, such as `why` or `forcing`. */
  label: z.string(),
  /** A short sentence, or two. It must also read well without its label. */
  text: z.string(),
  /** A report shows it only with `--verbose`. */
  verbose: z.boolean().optional(),
});
export type LabelledFact = z.infer<typeof factSchema>;

/** A list in which a part may be left out, as in `[first, isDown && second]`. */
export type Sparse<T> = readonly (T | false | undefined | '' | 0)[];

export const present = <T>(parts: Sparse<T>): T[] => parts.filter((each): each is T => Boolean(each));

export interface AccountInput {
  /** One line that names the object and stands alone, with no full stop. It is shortened to 100 characters. */
  title: string;
  evidence?: Sparse<LabelledFact>;
  /** They are sorted safest first. Steps of one effect keep their order, so give every step of a sequence the same one. */
  steps: Sparse<NextStep>;
}

export interface Account {
  title: string;
  evidence: LabelledFact[];
  steps: NextStep[];
  /** The title and the evidence as one paragraph. */
  message: string;
  /** The steps as one paragraph. */
  remedy: string;
}

export const fact = (label: string, text: string): LabelledFact => ({ label, text });
/** A fact that few readers need, such as how a controller was identified. */
export const detail = (label: string, text: string): LabelledFact => ({ label, text, verbose: true });

const step =
  (effect: NextStep['effect']) =>
  (text: string, command?: string): NextStep => ({ text, ...(command !== undefined && { command }), effect });

/** Makes a step of each effect: `next.reads('Read its log.', command(…))`. */
export const next = {
  reads: step('reads'),
  repairs: step('repairs'),
  leaves: step('leaves'),
  destroys: step('destroys'),
};

export const safestFirst = (steps: Sparse<NextStep>): NextStep[] =>
  present(steps).sort((a, b) => EFFECTS.indexOf(a.effect) - EFFECTS.indexOf(b.effect));

/** A command ends its sentence, and the last one ends the paragraph, so that it can be copied. */
export const asParagraph = (steps: NextStep[]): string =>
  sentences(
    ...steps.map(({ text, command }, at) =>
      command === undefined ? text : `${text.replace(/[.:]$/, '')}: ${command}${at < steps.length - 1 ? '.' : ''}`,
    ),
  );

const clip = (text: string): string => (text.length > TEXT_LIMIT ? `${cut(text, 0, TEXT_LIMIT)}…` : text);

/** Shortens the longest word first, which is usually a name, so that the title still says what is wrong. */
export function fitTitle(title: string): string {
  const words = title.split(/\s+/);
  for (let over = words.join(' ').length - TITLE_LIMIT; over > 0; over = words.join(' ').length - TITLE_LIMIT) {
    const longest = words.reduce((a, b) => (b.length > a.length ? b : a));
    const kept = Math.max(longest.length - over, 20);
    if (longest.length <= kept) return `${cut(words.join(' '), 0, TITLE_LIMIT - 1)}…`;
    words[words.indexOf(longest)] =
      `${cut(longest, 0, Math.ceil(kept / 2) - 1)}…${cut(longest, -Math.floor(kept / 2))}`;
  }
  return words.join(' ');
}

export function accountOf({ title, evidence = [], steps }: AccountInput): Account {
  const facts = present(evidence).map((each) => ({ ...each, text: clip(each.text) }));
  const sorted = safestFirst(steps);
  return {
    title: fitTitle(title),
    evidence: facts,
    steps: sorted,
    message: clip(sentences(`${title}.`, ...facts.map(({ text }) => text))),
    remedy: asParagraph(sorted),
  };
}

/**
 * A finding of format 1 may have been stored with only a message and a remedy. Nothing says what that remedy's commands
 * do, so it becomes a fact and not a step.
 */
export function accountOfStored({
  message,
  remedy,
}: {
  message: string;
  remedy?: string | undefined;
}): Omit<Account, 'message' | 'remedy'> {
  const [first = ''] = message.split(/\.(?: |$)/);
  return {
    title: fitTitle(first),
    evidence: present([fact('detail', message), remedy && fact('next', remedy)]),
    steps: [],
  };
}
