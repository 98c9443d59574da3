export { checkRoundTrips, type RoundTripOptions } from "./round-trips.js";
export { fullSamples } from "./samples.js";
export { type AdmissionResult, type AdmissionRequestOptions, WebhookTester } from "./tester.js";
