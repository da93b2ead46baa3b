package kafka

/*
// These are OpenSSL's, which the Go client links. They are weak for a build whose library hides them.
__attribute__((weak)) void *X509_VERIFY_PARAM_new(void);
__attribute__((weak)) const void *X509_VERIFY_PARAM_lookup(const char *name);
__attribute__((weak)) int X509_VERIFY_PARAM_set1(void *to, const void *from);
__attribute__((weak)) int X509_VERIFY_PARAM_set1_name(void *param, const char *name);
__attribute__((weak)) int X509_VERIFY_PARAM_set_flags(void *param, unsigned long flags);
__attribute__((weak)) int X509_VERIFY_PARAM_add0_table(void *param);

enum { PARTIAL_CHAIN = 0x80000 };

static void tidemark_trust_partial_chains(void) {
	const char *forServers = "ssl_server";
	void *param = X509_VERIFY_PARAM_add0_table ? X509_VERIFY_PARAM_new() : 0;
	if (param && X509_VERIFY_PARAM_set1(param, X509_VERIFY_PARAM_lookup(forServers)) &&
		X509_VERIFY_PARAM_set1_name(param, forServers) && X509_VERIFY_PARAM_set_flags(param, PARTIAL_CHAIN)) {
		X509_VERIFY_PARAM_add0_table(param);
	}
}
*/
import "C"

// Java and Go end a chain at any certificate of the trust store, and OpenSSL only at a root. librdkafka has no
// setting for that, so OpenSSL's defaults for checking a server are changed, before any thread reads them.
func init() { C.tidemark_trust_partial_chains() } //nolint:gochecknoinits // See above.
