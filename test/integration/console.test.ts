/** The console in real Chromium, on the simulated city. WEIR_SCREENSHOTS names a folder for a picture of every view. */
import './console/tasks.ts';
import './console/editors.ts';
import './console/views.ts';
import './console/api.ts';
