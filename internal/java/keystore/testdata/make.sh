#!/usr/bin/env bash
# Makes the files in this folder with keytool and openssl. The keys protect nothing.
set -euo pipefail
cd "$(dirname "$0")"
rm -f ./*.{jks,jceks,p12,pem,der}
store=store-secret key=key-secret

ec=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 36500)
openssl req -x509 "${ec[@]}" -subj /CN=ca -keyout ca.key -out ca.pem
openssl req -x509 "${ec[@]}" -subj /CN=other -keyout /dev/null -out other.pem
openssl req -x509 -newkey rsa:2048 -nodes -days 36500 -subj /CN=client -CA ca.pem -CAkey ca.key -keyout key.pem -out client.pem
rm ca.key

topk8() { openssl pkcs8 -topk8 -in key.pem -passout pass:$key -provider default -provider legacy "$@"; }
topk8 -v2 aes256 -out key-aes.pem
topk8 -v1 PBE-SHA1-3DES -out key-3des.pem
topk8 -v1 PBE-MD5-DES -outform DER -out key-des.der
topk8 -scrypt -out key-scrypt.pem
openssl rsa -in key.pem -traditional -out key-pkcs1.pem
openssl rsa -in key.pem -traditional -aes128 -passout pass:$key -out key-traditional.pem

openssl pkcs12 -export -name client -inkey key.pem -in client.pem -certfile ca.pem -passout pass:$store -out openssl.p12
openssl pkcs12 -export -nokeys -in ca.pem -passout pass:$store -out unmarked.p12

keys() { keytool -importkeystore -srckeystore openssl.p12 -srcstorepass $store -srcalias client -deststorepass $store -destkeystore "$@"; }
trust() { keytool -importcert -noprompt -storepass $store -alias "$1" -file "$1.pem" -keystore "${@:2}"; }
keys keys.jks -deststoretype JKS -destkeypass $key
keys keys.p12
keys legacy.p12 -J-Dkeystore.pkcs12.legacy
keys mixed.p12
trust other mixed.p12
for ca in ca other; do
	trust $ca trust.jks -storetype JKS
	trust $ca trust.p12
done
trust ca trust.jceks -storetype JCEKS
trust ca open.p12 -J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE -J-Dkeystore.pkcs12.macAlgorithm=NONE
for alias in a b; do
	keytool -genkeypair -keyalg EC -alias $alias -dname CN=$alias -keystore two.jks -storetype JKS -storepass "pässwörd€" -keypass $key
done
