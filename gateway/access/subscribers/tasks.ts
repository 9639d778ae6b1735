/** It runs in a thread, as a granted area may be as detailed as a fence. */
import { normalizeArea } from '../../../shared/geo/area.ts';
import { checkMember } from '../../../shared/model/check-member.ts';

function checkArea(json: string): void {
  checkMember(['grants', 'area'], () => normalizeArea(JSON.parse(json)));
}

export const TASKS = { url: import.meta.url, functions: { checkArea } };
