import { parse, render } from './tables';

it('puts the headline ratios first, and reads back what it wrote', () => {
  const tables = {
    volumes: [
      ['p50 against floor', '**1.50×**, 1.40 to 1.60 (3 ms against 2 ms)', 'at most 1.6×', 'met'],
      ['Conflicts', '4', '', ''],
    ],
    idle: [],
  };
  const text = render({ volumes: 'New volumes', idle: 'Idle' }, tables);
  expect(text.split('\n')[2]).toBe('| Time to label a new volume, against floor | **1.50×** | at most 1.6× | met |');
  expect(parse(text)).toEqual(tables);
});
