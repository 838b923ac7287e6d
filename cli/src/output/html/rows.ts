// Labelled facts, and then steps, as the rows of one list.
import type { LabelledFact, NextStep } from '@tenure/findings';
import { STEP_LABELS } from '../sections';
import { Markup, markup, type Part } from './markup';

const factRow = ({ label, text }: LabelledFact): Markup => markup`<div><dt>${label}</dt> <dd>${text}</dd></div>\n`;

/** A browser would wrap a line after a hyphen, which makes `--type` look like two arguments. */
const unbroken = (command: string): Part =>
  new Markup(
    markup`${command}`.source.replace(/[^ ]+/g, (word) => (word.includes('-') ? `<span>${word}</span>` : word)),
  );

const stepRow = ({ effect, text, command }: NextStep): Markup =>
  markup`<div class="step ${effect}"><dt><span class="badge">${STEP_LABELS[effect]}</span></dt> <dd>${text} ${
    command !== undefined && markup`<div class="command"><code>${unbroken(command)}</code></div>`
  }</dd></div>\n`;

export const rows = (facts: LabelledFact[], steps: NextStep[] = []): Part =>
  facts.length + steps.length > 0 && markup`<dl class="rows">${facts.map(factRow)}${steps.map(stepRow)}</dl>`;
