/* The bootstrap signs with SipHash-2-4. */
#include "siphash.h"
#include "support/rank.h"

int main(void)
{
    /* The key is the bytes 0 to 15, and the messages are the bytes 0, 1, 2... The values are those
     * of `openssl mac -macopt size:8 SIPHASH`, read as little-endian. */
    const struct siphash_key key = {0x0706050403020100U, 0x0f0e0d0c0b0a0908U};
    uint8_t message[15];

    for (size_t i = 0; i < sizeof(message); i++)
        message[i] = (uint8_t)i;
    EQUAL(siphash(key, message, 0), 0x726fdb47dd0e0e31U);
    EQUAL(siphash(key, message, 8), 0x93f5f5799a932462U);
    EQUAL(siphash(key, message, 15), 0xa129ca6149be45e5U);
    return 0;
}
