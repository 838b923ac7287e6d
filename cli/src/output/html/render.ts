// The report as one HTML file that needs nothing else.
import { hash } from 'node:crypto';
import type { Page } from '../page';
import { findingsSection } from './findings';
import { Markup, markup, type Part } from './markup';
import { plansSection } from './plans';
import { rows } from './rows';
import { SCRIPT } from './script';
import { STYLE } from './style';

export type { Entry, Page, PlanView } from '../page';

const allowed = (source: string): string => `'sha256-${hash('sha256', source, 'base64')}'`;

/** The browser runs this file's one script and one style sheet, and loads nothing. */
const POLICY = `default-src 'none'; script-src ${allowed(SCRIPT)}; style-src ${allowed(STYLE)}; base-uri 'none'; form-action 'none'`;

const servicesSection = (services: Page['services']): Part =>
  services &&
  markup`<section><h2>Services</h2><div class="card services" tabindex="0" role="region" aria-label="Services"><table>
    <thead><tr>${services.head.map((cell) => markup`<th scope="col">${cell}</th>`)}</tr></thead>
    <tbody>${services.rows.map((row) => markup`<tr>${row.map((cell) => markup`<td>${cell}</td>`)}</tr>\n`)}</tbody>
    </table></div></section>`;

const uncheckedSection = (unchecked: Page['unchecked']): Part =>
  unchecked.length > 0 &&
  markup`<section id="unchecked"><h2>Not checked</h2><div class="card padded"><ul>${unchecked.map(
    ({ what, why }) => markup`<li><b>${what}</b> <span>${why}</span></li>\n`,
  )}</ul></div></section>`;

/** It stands above the findings, because it may say how to run their commands, and their list may be very long. */
const closingSection = (closing: Page['closing']): Part =>
  closing.length > 0 &&
  markup`<section class="card padded" aria-label="What to do next">${rows([], closing)}</section>`;

export function renderHtml(page: Page): string {
  const { command, cluster, generatedAt, verdict, services, plans, entries, unchecked, closing } = page;
  const time = generatedAt.replace(/T(\d\d:\d\d:\d\d)(\.\d+)?Z$/, ' $1 UTC');
  return markup`<!doctype html>
    <html lang="en"><head><meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${POLICY}">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>${command}: ${verdict}</title>
    <style>${new Markup(STYLE)}</style></head>
    <body><header>
    <p class="tags"><span><b>${command}</b></span> <span>${cluster}</span> <span><time datetime="${generatedAt}">${time}</time></span></p>
    <h1>${verdict}</h1>
    ${unchecked.length > 0 && markup`<p class="note">This report is incomplete. <a href="#unchecked">See what was not checked.</a></p>`}
    </header><main>
    ${servicesSection(services)}${plansSection(plans)}${closingSection(closing)}
    ${findingsSection(entries)}${uncheckedSection(unchecked)}
    <p id="announcement" role="status"></p></main>
    <script>${new Markup(SCRIPT)}</script></body></html>`.source;
}
